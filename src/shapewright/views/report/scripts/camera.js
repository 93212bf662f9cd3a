// Pans and zooms the drawing, by mouse, touchpad and fingers.

const SCALES = [0.03, 3];
const DRAG_FROM = 5; // pixels, below which a press is a click
const EDGE = 24; // kept clear around what is brought into view
const TOOLBAR = 52;

class Camera {
  constructor(canvas, world) {
    Object.assign(this, {
      canvas,
      world,
      x: 0,
      y: 0,
      scale: 1,
      pointers: new Map(),
      hasDragged: false,
    });
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.drag(event));
    for (const name of ["pointerup", "pointercancel"]) {
      window.addEventListener(name, ({ pointerId }) => this.pointers.delete(pointerId));
    }
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  get size() {
    return this.canvas.getBoundingClientRect();
  }

  pointOf({ clientX, clientY }) {
    return [clientX - this.size.left, clientY - this.size.top];
  }

  set(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  pan(right, down) {
    this.set(this.x + right, this.y + down);
  }

  zoom(factor, [x, y] = [this.size.width / 2, this.size.height / 2]) {
    const by = clamp(this.scale * factor, ...SCALES) / this.scale;
    this.set(x - (x - this.x) * by, y - (y - this.y) * by, this.scale * by);
  }

  press(event) {
    if (event.button) return;
    if (!this.pointers.size) this.hasDragged = false;
    this.pointers.set(event.pointerId, this.pointOf(event));
  }

  drag(event) {
    const [from, to] = [this.pointers.get(event.pointerId), this.pointOf(event)];
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!from || (!this.hasDragged && apart(from, to) < DRAG_FROM)) return;
    this.hasDragged = true;
    this.canvas.setPointerCapture(event.pointerId);
    const [, other] = [...this.pointers].find(([id]) => id !== event.pointerId) ?? [];
    this.pointers.set(event.pointerId, to);
    const share = other ? 0.5 : 1;
    this.pan(share * (to[0] - from[0]), share * (to[1] - from[1]));
    if (other)
      this.zoom(apart(to, other) / (apart(from, other) || 1), [
        (to[0] + other[0]) / 2,
        (to[1] + other[1]) / 2,
      ]);
  }

  /** A pinch on a touchpad comes as the wheel with Ctrl. */
  wheel(event) {
    event.preventDefault();
    const unit = event.deltaMode ? 20 : 1;
    const [right, down] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey)
      this.zoom(Math.exp(-clamp(down, -25, 25) / 100), this.pointOf(event));
    else if (event.shiftKey && !right) this.pan(-down, 0);
    else this.pan(-right, -down);
  }

  /** The scale at which a box fills the view. */
  scaleFor({ width, height }) {
    return Math.min(this.size.width / width, (this.size.height - TOOLBAR) / height);
  }

  /** Shows all of a box. If that takes a scale below `least`, it shows the top of it. */
  fit({ x, y, width, height }, least = SCALES[0], focus = x) {
    const [room, tall] = [this.size.width, this.size.height - TOOLBAR];
    const whole = Math.min(this.scaleFor({ width, height }), 1.15);
    const scale = whole >= least ? whole : clamp(room / width, least, 0.9);
    const slack = Math.max((width - room / scale) / 2, 0);
    const top = TOOLBAR + Math.max((tall - height * scale) / 2, 0) - EDGE;
    this.set(room / 2 - clamp(focus, x - slack, x + slack) * scale, top - y * scale, scale);
  }

  /** Pans as little as it takes to see a box, or the top of one that is too large. */
  show({ x, y, width, height }) {
    const shift = (start, length, low, high) =>
      Math.max(Math.min(high - start - length, 0), low - start);
    const [left, wide] = [this.x + (x - width / 2) * this.scale, width * this.scale];
    const right =
      wide > this.size.width
        ? this.size.width / 2 - left - wide / 2
        : shift(left, wide, 8, this.size.width - 8);
    this.pan(
      right,
      shift(this.y + y * this.scale, height * this.scale, TOOLBAR + EDGE, this.size.height - EDGE),
    );
  }

  sees({ x, y }) {
    const [left, top] = [this.x + x * this.scale, this.y + y * this.scale];
    return left > 0 && left < this.size.width && top > TOOLBAR && top < this.size.height - TOOLBAR;
  }

  centre({ x, y, height }, scale) {
    const top = Math.max((this.size.height - height * scale) / 2, TOOLBAR + EDGE);
    this.set(this.size.width / 2 - x * scale, top - y * scale, scale);
  }
}
