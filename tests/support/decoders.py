"""A step of a small decoder, with a cache, a mask, 50 words and a table of 64 positions."""

from support.onnx_models import parse


def decoder():
    return parse("""g (int64[batch, sequence] ids, float[batch, total] mask,
            float[batch, 2, past, 8] "past_key_values.0.key",
            float[batch, 2, past, 8] "past_key_values.0.value")
            => (logits, "present.0.key", "present.0.value") {
        one = Constant<value = int64 {1}>()
        two = Constant<value = int64 {2}>()
        split = Constant<value = int64[4] {0, 0, 2, 8}>()
        merge = Constant<value = int64[3] {0, 0, 16}>()
        flat = Constant<value = int64[4] {0, 1, 1, -1}>()
        heads = Constant<value = int64[4] {1, 2, 1, 1}>()
        words_shape = Constant<value = int64[2] {50, 16}>()
        places_shape = Constant<value = int64[2] {64, 16}>()
        words = ConstantOfShape(words_shape)
        places = ConstantOfShape(places_shape)
        past_shape = Shape("past_key_values.0.key")
        first = Gather(past_shape, two)
        ids_shape = Shape(ids)
        count = Gather(ids_shape, one)
        end = Add(first, count)
        positions = Range(first, end, one)
        tokens = Gather(words, ids)
        placed = Gather(places, positions)
        x = Add(tokens, placed)
        x4 = Reshape(x, split)
        q = Transpose<perm = [0, 2, 1, 3]>(x4)
        "present.0.key" = Concat<axis = 2>("past_key_values.0.key", q)
        "present.0.value" = Concat<axis = 2>("past_key_values.0.value", q)
        keys = Transpose<perm = [0, 1, 3, 2]>("present.0.key")
        scores = MatMul(q, keys)
        row = Reshape(mask, flat)
        rows = Tile(row, heads)
        with_mask = Concat<axis = 2>(rows, scores)
        mixed = MatMul(scores, "present.0.value")
        masked = MatMul(with_mask, "present.0.value")
        weight = ReduceSum<keepdims = 0>(masked)
        weighed = Mul(mixed, weight)
        back = Transpose<perm = [0, 2, 1, 3]>(weighed)
        y = Reshape(back, merge)
        head = Transpose(words)
        logits = MatMul(y, head)
    }""")
