// Holds the page's state, and draws its parts again when that changes.

const TABS = { model: drawOverview, sizes: drawSizes, tensors: (page) => page.search.draw() };

class Page {
  constructor(data) {
    this.graph = new Graph(data);
    this.chosen = {}; // an `item`, which is a vertex or a block, or a `tensor` and perhaps its `axis`
    this.tab = "model";
    this.fields = new Fields(this);
    this.diagram = new Diagram(this);
    this.search = new Search(this);
    byId("summary").textContent = data.summary.join(" \u00b7 ");
    for (const holder of this.graph.frames[0].regions.slice(0, 2))
      unfolded.add(`region-${holder.order}`);
    for (const tab of Object.keys(TABS))
      byId(`show-${tab}`).addEventListener("click", () => this.showTab(tab));
    window.addEventListener("hashchange", () => this.follow(false));
    window.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      byId("search").select();
    });
    this.follow(true);
  }

  /** Takes its state from the address. */
  follow(isFirst) {
    const { sizes, query, chosen } = readAddress(this.graph);
    this.fields.reset(sizes);
    byId("search").value = query;
    this.chosen = chosen;
    this.evaluate();
    this.showTab(query ? "tensors" : this.tab);
    if (isFirst) this.diagram.start();
    const failing = this.failure?.vertex;
    this.diagram.reveal(chosen.item ?? chosen.tensor?.maker ?? failing);
  }

  evaluate() {
    this.trial = this.fields.trial();
    this.failure = explainFailure(this.trial);
    this.shapes = new Shapes(this.trial);
    this.costs = new Costs(this.trial);
    this.search.find();
    this.fields.draw(this);
    drawVerdict(this);
  }

  drawPanel() {
    drawDetails(this);
    TABS[this.tab](this);
  }

  showTab(tab) {
    this.tab = tab;
    for (const name of Object.keys(TABS)) {
      byId(`show-${name}`).setAttribute("aria-pressed", name === tab);
      byId(`${name}-tab`).hidden = name !== tab;
    }
    this.drawPanel();
  }

  setSize(name, text) {
    this.fields.typed.set(name, String(text));
    this.update();
  }

  update() {
    keepingFocus(() => {
      this.evaluate();
      this.drawPanel();
      this.diagram.redraw();
    });
    writeAddress(this);
  }

  onSearch() {
    this.search.find();
    byId("list").scrollTop = 0;
    this.showTab("tensors");
    writeAddress(this);
  }

  /** Unless the drawing itself asks, it is brought there. */
  choose(chosen, reveals = true) {
    this.chosen = chosen;
    keepingFocus(() => this.drawPanel());
    byId("details").scrollTop = 0;
    if (reveals) this.diagram.reveal(chosen.item ?? chosen.tensor?.maker);
    writeAddress(this);
  }
}

const page = new Page(JSON.parse(byId("data").textContent));
