"""Models in which data decides a size, a branch or the end of a loop."""

import onnx.parser

# Each takes x, which is float[N, 3], and gives y.
GRAPHS = {
    "range": """
        count = ReduceSum <keepdims = 0> (flags)
        steps = Range (zero, count, one)
        y = Mul (steps, count)""",
    "float range": """
        count = ReduceSum <keepdims = 0> (flags)
        limit = Cast <to = 1> (count)
        y = Range (nought, limit, unit)""",
    "slice and then a shape": """
        count = ReduceSum <keepdims = 0> (flags)
        ends = Unsqueeze (count, first)
        flat = Reshape (x, any)
        kept = Slice (flat, first, ends)
        size = Shape (kept)
        rows = Shape <end = 1> (x)
        shape = Concat <axis = 0> (rows, size)
        y = Expand (kept, shape)""",
    "top k": """
        column = ReduceSum <keepdims = 0> (flags, first)
        k = ReduceMax (column)
        y, where = TopK <axis = 0> (x, k)""",
    "two cuts": """
        column = ReduceSum <keepdims = 0> (flags, first)
        repeats = ReduceMax (column)
        tiled = Tile (column, repeats)
        total = ReduceSum (tiled)
        y = ConstantOfShape <value = float[1] {2}> (total)""",
    "if": """
        sum = ReduceSum <keepdims = 0> (x)
        positive = Greater (sum, nought)
        y = If (positive) <
            then_branch = a () => (float[] r) { r = Transpose (x) },
            else_branch = b () => (float[] r) { r = ReduceMax <keepdims = 0> (x) }>""",
    "cut in a branch that shapes decide": """
        rows = Size (x)
        few = Less (rows, ten)
        y = If (few) <
            then_branch = a () => (int64[] r) {
                count = ReduceSum <keepdims = 0> (flags)
                r = Range (zero, count, one) },
            else_branch = b () => (int64[] r) { r = Identity (flags) }>""",
    "while": """
        size = Abs (x)
        start = Add (size, unit)
        last, y = Loop (, yes, start) <body = b (int64 i, bool c, float[] v) =>
                (bool more, float[] w, float[] each) {
            w = Add (v, v)
            each = ReduceMin <keepdims = 0> (w)
            more = Less (each, hundred) }>""",
    "concatenation in a loop": """
        count = ReduceSum <keepdims = 0> (flags)
        all, total = Loop (count, yes, x, nought) <body = b (int64 i, bool c, float[] v, float s) =>
                (bool more, float[] w, float t) {
            more = Identity (c)
            row = ReduceMean (v, first)
            w = Concat <axis = 0> (v, row)
            places = NonZero (row)
            size = Size (places)
            sum = ReduceSum <keepdims = 0> (v)
            scale = Cast <to = 1> (size)
            t = Mul (sum, scale) }>
        y = Add (all, total)""",
    "scatter of rows": """
        found = NonZero (flags)
        rows = Gather (found, zero)
        column = Unsqueeze (rows, any)
        updates = Gather (x, rows)
        shape = Shape (updates)
        places = Expand (column, shape)
        y = ScatterElements <reduction = "add"> (x, places, updates)""",
    "no turns": """
        count = ReduceMin <keepdims = 0> (flags)
        y = Loop (count, yes) <body = b (int64 i, bool c) => (bool more, float[3] row) {
            more = Identity (c)
            row = Gather (x, i) }>""",
    "no turns, and no declared shape": """
        count = ReduceMin <keepdims = 0> (flags)
        y = Loop (count, yes) <body = b (int64 i, bool c) => (bool more, float[] row) {
            more = Identity (c)
            row = Gather (x, i) }>""",
    "growing and swapping": """
        count = ReduceSum <keepdims = 0> (flags)
        y, other = Loop (count, yes, x, x) <body = b (int64 i, bool c, float[] p, float[] q) =>
                (bool more, float[] next_p, float[] next_q) {
            more = Identity (c)
            end = Unsqueeze (i, first)
            head = Slice (x, first, end)
            next_p = Identity (q)
            next_q = Concat <axis = 0> (p, head) }>""",
    "loops in a loop": """
        counts = ReduceSum <keepdims = 0> (flags, any)
        rows = Shape <end = 1> (x)
        y = Loop (rows, yes, nought) <body = b (int64 i, bool c, float[] sum) =>
                (bool more, float[] total) {
            more = Identity (c)
            count = Gather (counts, i)
            row = Gather (x, i)
            inner = Loop (count, yes, sum) <body = d (int64 j, bool e, float[] s) =>
                    (bool again, float[] t) {
                again = Identity (e)
                element = Gather (row, j)
                t = Add (s, element) }>
            total = Sub (inner, sum) }>""",
    "scan": """
        start = Constant <value = float[3] {1, 2, 3}> ()
        turned = Transpose (x)
        last, y = Scan (start, x, turned) <num_scan_inputs = 2, scan_input_axes = [0, -1],
                scan_input_directions = [0, 1], scan_output_axes = [1],
                scan_output_directions = [1],
                body = b (float[3] s, float[3] p, float[3] q) => (float[3] t, float[3] out) {
            product = Mul (s, p)
            t = Add (product, q)
            out = Tanh (t) }>""",
    "sequence through a loop": """
        count = ReduceSum <keepdims = 0> (flags)
        empty = SequenceEmpty <dtype = 7> ()
        filled = Loop (count, yes, empty) <body = b (int64 i, bool c, seq(int64[]) s) =>
                (bool more, seq(int64[]) t) {
            more = Identity (c)
            item = Range (zero, i, one)
            middle = Div (i, two)
            t = SequenceInsert (s, item, middle) }>
        flat = Reshape (flags, any)
        all = SequenceInsert (filled, flat)
        y = ConcatFromSequence <axis = 0> (all)""",
    "sequence indexed by data": """
        turned = Transpose (x)
        sum = ReduceSum <keepdims = 0> (x)
        items = SequenceConstruct (x, sum, turned)
        flags_of_first_row = Gather (flags, zero)
        gone = Gather (flags_of_first_row, zero)
        rest = SequenceErase (items, gone)
        length = SequenceLength (rest)
        flag = Gather (flags_of_first_row, one)
        position = Sub (flag, length)
        y = SequenceAt (rest, position)""",
    "sequence from a branch": """
        sum = ReduceSum <keepdims = 0> (x)
        positive = Greater (sum, nought)
        items = If (positive) <
            then_branch = a () => (seq(float[]) r) { r = SequenceConstruct (x) },
            else_branch = b () => (seq(float[]) r) { n = Neg (x)  r = SequenceConstruct (n, x) }>
        y = ConcatFromSequence <axis = -1, new_axis = 1> (items)""",
    "optional": """
        sum = ReduceSum <keepdims = 0> (x)
        positive = Greater (sum, nought)
        maybe = If (positive) <
            then_branch = a () => (optional(float[]) r) { r = Optional (x) },
            else_branch = b () => (optional(float[]) r) { r = Optional <type = float[1, 3]> () }>
        has = OptionalHasElement (maybe)
        y = If (has) <
            then_branch = a () => (float[] r) { r = OptionalGetElement (maybe) },
            else_branch = b () => (float[] r) { r = Neg (x) }>""",
    "function": """
        first_count = local.Count <drop = 0> (flags)
        y = local.Count <drop = 0> (first_count)""",
}
FUNCTION = """
    <domain: "local", opset_import: ["": 18]>
    Count <drop> (v) => (r) {
        count = ReduceSum <keepdims: int = @drop> (v)
        z = Constant <value = int64 {0}> ()
        o = Constant <value = int64 {1}> ()
        r = Range (z, count, o) }"""


def model_of(body):
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 18, "local": 1]>
        test (float[N, 3] x) => (y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 ten = {{10}},
         int64[1] first = {{0}}, int64[1] any = {{-1}}, bool yes = {{1}},
         float nought = {{0}}, float unit = {{1}}, float hundred = {{100}}> {{
            is_positive = Greater (x, nought)
            flags = Cast <to = 7> (is_positive)
            {body}
        }} {FUNCTION}""")
