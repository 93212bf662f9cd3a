from shapewright import Tensor, op, require
from support.onnx_models import fed, single

DOMAIN = "test.custom"


def node(name, *inputs, **options):
    return single(name, *inputs, domain=DOMAIN, **options)


def test_attributes_and_requirements():
    @op("Shrink", domain=DOMAIN)
    def shrink(x, *, by=2):
        require(x.shape[0] % by == 0, "needs {whole} blocks")
        return Tensor(x.dtype, [x.shape[0] // by])

    assert node("Shrink", fed("n")).shapes() == ["float32[n//2]"]
    built = node("Shrink", fed("n"), by=4, ignored=1)
    assert [str(r.condition) for r in built.infer().requires] == ["n % 4 == 0"]
    notes = built.infer(dims={"n": 6}).notes
    assert [(note.kind, note.message) for note in notes] == [("fails", "needs {whole} blocks")]


def test_several_outputs_and_an_open_dim():
    @op("Pick", domain=DOMAIN)
    def pick(x, mask):
        assert mask is None
        return Tensor(x.dtype, [None, x.shape[1]]), Tensor("int64", [])

    result = node("Pick", fed("n", 4), None, outputs=2).infer()
    (name,) = result.unknowns
    assert list(map(str, result.outputs.values())) == [f"float32[{name}, 4]", "int64[]"]
    assert result.unknowns[name].node == "node"


def test_versions():
    op("Grow", domain=DOMAIN)(lambda x: x)
    op("Grow", domain=DOMAIN, since=3)(lambda x: Tensor(x.dtype, [1, *x.shape]))
    assert node("Grow", fed("n"), version=2).shapes() == ["float32[n]"]
    assert node("Grow", fed("n"), version=4).shapes() == ["float32[1, n]"]


def test_a_rule_that_raises_is_not_our_bug():
    op("Broken", domain=DOMAIN)(lambda x: x.shape[9])
    result = node("Broken", fed("n")).infer()
    assert result.outputs["y0"].shape is None
    assert [(n.kind, "IndexError" in n.message) for n in result.notes] == [("skipped", True)]
