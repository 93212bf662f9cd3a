"""TensorFlow's operators by family, as far as a name says all that an edit must know."""

from __future__ import annotations

from typing import Any

# The first operator of each function is the one that an edit builds.
FUNCTIONS = {
    "AddV2": "add", "Add": "add", "Sub": "subtract", "Mul": "multiply", "RealDiv": "divide",
    "Div": "divide", "FloorDiv": "floor_divide", "FloorMod": "mod", "Pow": "power",
    "Minimum": "minimum", "Maximum": "maximum", "SquaredDifference": "squared_difference",
    "Less": "less", "LessEqual": "less_equal", "Greater": "greater", "Equal": "equal",
    "GreaterEqual": "greater_equal", "NotEqual": "not_equal", "SelectV2": "where",
    "LogicalAnd": "logical_and", "LogicalOr": "logical_or", "LogicalNot": "logical_not",
    "Abs": "absolute", "Floor": "floor", "Sin": "sin", "Cos": "cos", "Exp": "exp", "Log": "log",
    "Sqrt": "sqrt", "Rsqrt": "rsqrt", "Neg": "negative", "Square": "square", "Tanh": "tanh",
    "Reciprocal": "reciprocal", "Inv": "reciprocal", "Erf": "erf", "Erfc": "erfc", "Relu": "relu",
    "Relu6": "relu6", "Sigmoid": "sigmoid", "Softplus": "softplus", "Cast": "cast",
}  # fmt: skip
OTHER_ELEMENTWISE = (
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan", "Expm1", "Log1p"),
    *("Erfinv", "Ndtri", "Lgamma", "Digamma", "Dawsn", "Expint", "FresnelCos", "FresnelSin"),
    *(f"Bessel{kind}{order}" for kind in "IJKY" for order in "01"),
    *(f"Bessel{kind}{order}e" for kind in "IK" for order in "01"),
    *("Spence", "IsFinite", "IsInf", "IsNan", "PopulationCount", "Bucketize", "Angle", "Conj"),
    *("ComplexAbs", "Imag", "Real", "Invert", "Ceil", "Rint", "Round", "Sign", "Elu", "Selu"),
    *("LeakyRelu", "Softsign", "ZerosLike", "OnesLike", "FakeQuantWithMinMaxArgs", "TruncateDiv"),
    *("Mod", "TruncateMod", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"),
    *("Atan2", "Complex", "DivNoNan", "MulNoNan", "NextAfter", "Igamma", "Igammac", "Polygamma"),
    *("Zeta", "Xdivy", "Xlogy", "Xlog1py"),
)
IDENTITIES = (
    *("Identity", "RefIdentity", "StopGradient", "PreventGradient", "Snapshot", "DeepCopy"),
    *("CheckNumerics", "CheckNumericsV2", "GuaranteeConst", "Copy", "CopyHost", "DebugIdentity"),
    *("DebugIdentityV2", "DebugIdentityV3", "DebugGradientIdentity", "DebugGradientRefIdentity"),
    *("Enter", "RefEnter", "Exit", "RefExit", "NextIteration", "RefNextIteration", "LoopCond"),
    *("Print", "PlaceholderWithDefault"),
)
VARIABLES = ("Variable", "VariableV2", "VarHandleOp", "ReadVariableOp")
REDUCTIONS: dict[str, Any] = {
    "Sum": "sum",
    "Mean": "mean",
    "Max": "max",
    "Min": "min",
    "Any": "max",
    "All": "min",
    **dict.fromkeys(("Prod", "EuclideanNorm", "ArgMax", "ArgMin"), ""),
}
BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "_FusedBatchNormEx")

_DRAWS = (
    *("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"),
    *("ParameterizedTruncatedNormal", "RandomGamma", "RandomPoisson", "RandomPoissonV2"),
)
_SEEDED_DRAWS = tuple(
    f"Stateless{name}{version}"
    for name in ("RandomUniform", "RandomUniformInt", "RandomNormal", "TruncatedNormal")
    for version in ("", "V2")
)
# The operand whose elements set the output's sizes.
SIZED = {
    **dict.fromkeys(("Empty", "StridedSliceGrad", "AvgPoolGrad", "AvgPool3DGrad"), 0),
    **dict.fromkeys((*_DRAWS, *_SEEDED_DRAWS), 0),
    **{f"{way}RFFT{rank}": 1 for way in ("", "I") for rank in ("", "2D", "3D")},
    **dict.fromkeys(("ExtractGlimpse", "ExtractGlimpseV2", "Bincount", "DenseBincount"), 1),
    **dict.fromkeys(("Multinomial", "StatelessMultinomial", "ScaleAndTranslate"), 1),
    **{f"UnsortedSegment{name}": 2 for name in ("Sum", "Prod", "Max", "Min")},
    **{f"Segment{name}V2": 2 for name in ("Sum", "Prod", "Max", "Min")},
    **{f"ImageProjectiveTransform{version}": 2 for version in ("V2", "V3")},
    **dict.fromkeys(("ScatterNd", "LinSpace"), 2),
    "CropAndResize": 3,
}
# The operands that hold axes, flags, seeds or what is only printed.
SETTINGS = {
    **dict.fromkeys(("Reverse", "UniqueV2", "UniqueWithCountsV2"), slice(1, 2)),
    **{name: slice(1, 4 if name.endswith("V2") else 2) for name in _SEEDED_DRAWS},
    **dict.fromkeys(("Roll", "StatelessMultinomial"), slice(2, 3)),
    "Assert": slice(1, None),
}
# The operands at which a constant was learned or calibrated.
WEIGHTS = {
    **dict.fromkeys((*BATCH_NORMS, "BatchNormWithGlobalNormalization"), slice(1, 5)),
    **dict.fromkeys(("ResourceGather", "ResourceGatherNd"), slice(0, 1)),
    **dict.fromkeys(("Conv", "_FusedMatMul", "Dequantize"), slice(1, None)),
    **dict.fromkeys(("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"), slice(1, 3)),
    **dict.fromkeys(("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"), slice(3, 4)),
    **dict.fromkeys(("BlockLSTM", "BlockLSTMV2"), slice(4, None)),
    "LSTMBlockCell": slice(3, None),
    "GRUBlockCell": slice(2, None),
    "FusedPadConv2D": slice(2, 3),
    "FusedResizeAndPadConv2D": slice(3, 4),
}
# The operands whose batch is on axis 1.
TIME_MAJOR = {
    **dict.fromkeys(("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"), (0, 1, 2)),
    **dict.fromkeys(("BlockLSTM", "BlockLSTMV2"), (1,)),
    **dict.fromkeys(("CTCGreedyDecoder", "CTCBeamSearchDecoder", "CTCLoss", "CTCLossV2"), (0,)),
}
