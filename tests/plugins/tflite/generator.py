"""Writes .tflite files from a short description, through the schema's own object API."""

from dataclasses import dataclass, field, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TYPES = {
    "float32": "FLOAT32",
    "float16": "FLOAT16",
    "float64": "FLOAT64",
    "int64": "INT64",
    "int32": "INT32",
    "int16": "INT16",
    "int8": "INT8",
    "uint8": "UINT8",
    "uint16": "UINT16",
    "uint32": "UINT32",
    "uint64": "UINT64",
    "int4": "INT4",
    "uint4": "UINT4",
    "int2": "INT2",
    "bool": "BOOL",
    "string": "STRING",
    "complex64": "COMPLEX64",
    "resource": "RESOURCE",
}


@dataclass(eq=False)
class Tensor:
    """Ops that are given the same object share the tensor."""

    dtype: str
    shape: tuple = ()
    data: np.ndarray | None = None  # A constant's elements, or those that an input is run with.
    role: str = "computed"  # Or "input", "constant" or "variable".
    scale: object = None  # One number, or one per channel.
    zero_point: int = 0
    axis: int = 0
    name: str | None = None
    signature: tuple | None = None
    stored: bytes | None = None  # What the file holds, where that is not the elements as they are.
    blockwise: dict | None = None  # The fields of its details, with tensors in place of indices.
    fields: dict = field(default_factory=dict)  # Set on the schema's tensor as they are.

    def but(self, **changes):
        return replace(self, **changes)


@dataclass
class Op:
    name: str  # A builtin's, or else a custom op's.
    inputs: list  # None is an absent input.
    outputs: list
    options: object = None  # From `options`, or a custom op's bytes.
    intermediates: list = field(default_factory=list)


@dataclass
class Subgraph:
    ops: list
    inputs: list | None = None  # By default, the tensors with that role.
    outputs: list | None = None  # By default, those of the last op.

    def __post_init__(self):
        if self.inputs is None:
            operands = dict.fromkeys(tensor for op in self.ops for tensor in op.inputs)
            self.inputs = [tensor for tensor in operands if tensor and tensor.role == "input"]
        if self.outputs is None:
            self.outputs = self.ops[-1].outputs


def table(kind, **fields):
    result = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(result, name), f"{kind} has no field {name}"
        setattr(result, name, value)
    return result


def options(kind, **fields):
    return table(f"{kind}Options", **fields)


def _tensor(tensor, indices, buffers):
    result = table(
        "Tensor",
        name=tensor.name or f"t{indices[tensor]}",
        type=getattr(schema.TensorType, TYPES[tensor.dtype]),
        shape=list(tensor.shape),
        shapeSignature=tensor.signature and list(tensor.signature),
        isVariable=tensor.role == "variable",
    )
    if tensor.scale is not None:
        scales = np.atleast_1d(tensor.scale).tolist()
        result.quantization = table(
            "QuantizationParameters",
            scale=scales,
            zeroPoint=[tensor.zero_point] * len(scales),
            quantizedDimension=tensor.axis,
        )
    if tensor.blockwise:
        details = {
            name: indices[value] if isinstance(value, Tensor) else value
            for name, value in tensor.blockwise.items()
        }
        result.quantization = table(
            "QuantizationParameters",
            detailsType=schema.QuantizationDetails.BlockwiseQuantization,
            details=table("BlockwiseQuantization", **details),
        )
    if tensor.role == "constant":
        stored = tensor.data.tobytes() if tensor.stored is None else tensor.stored
        result.buffer = len(buffers)
        buffers.append(table("Buffer", data=np.frombuffer(stored, np.uint8)))
    for name, value in tensor.fields.items():
        setattr(result, name, value)
    return result


def _operator_code(name):
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    return table(
        "OperatorCode",
        builtinCode=code,
        deprecatedBuiltinCode=min(code, 127),
        customCode=name if code == schema.BuiltinOperator.CUSTOM else None,
        # LiteRT has no version 1 of this op.
        version=2 if name == "BROADCAST_TO" else 1,
    )


def _operator(op, names, indices):
    result = table(
        "Operator",
        opcodeIndex=names.index(op.name),
        inputs=[indices[tensor] if tensor else -1 for tensor in op.inputs],
        outputs=[indices[tensor] for tensor in op.outputs],
        intermediates=[indices[tensor] for tensor in op.intermediates],
    )
    kind = type(op.options).__name__.removesuffix("T")
    if isinstance(op.options, bytes):
        result.customOptions = list(op.options)
    elif hasattr(schema.BuiltinOptions, kind):
        result.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        result.builtinOptions = op.options
    elif op.options:
        result.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
        result.builtinOptions2 = op.options
    return result


def describe(*subgraphs, signatures=None):
    """`signatures` maps a key to (subgraph index, inputs by name, outputs by name)."""
    names = sorted({op.name for subgraph in subgraphs for op in subgraph.ops})
    model = table("Model", version=3, buffers=[table("Buffer")], subgraphs=[], signatureDefs=[])
    model.operatorCodes = [_operator_code(name) for name in names]
    numbering = []
    for subgraph in subgraphs:
        used = [
            tensor for op in subgraph.ops for tensor in op.inputs + op.outputs + op.intermediates
        ]
        tensors = dict.fromkeys(filter(None, subgraph.inputs + used + subgraph.outputs))
        details = [value for tensor in tensors for value in (tensor.blockwise or {}).values()]
        tensors |= dict.fromkeys(value for value in details if isinstance(value, Tensor))
        indices = {tensor: index for index, tensor in enumerate(tensors)}
        numbering.append(indices)
        model.subgraphs.append(
            table(
                "SubGraph",
                tensors=[_tensor(tensor, indices, model.buffers) for tensor in tensors],
                inputs=[indices[tensor] for tensor in subgraph.inputs],
                outputs=[indices[tensor] for tensor in subgraph.outputs],
                operators=[_operator(op, names, indices) for op in subgraph.ops],
            )
        )
    for key, (index, *ends) in (signatures or {}).items():
        inputs, outputs = (
            [table("TensorMap", name=name, tensorIndex=numbering[index][end[name]]) for name in end]
            for end in ends
        )
        model.signatureDefs.append(
            table(
                "SignatureDef",
                signatureKey=key,
                subgraphIndex=index,
                inputs=inputs,
                outputs=outputs,
            )
        )
    return model


def serialise(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def model_bytes(*subgraphs, signatures=None):
    return serialise(describe(*subgraphs, signatures=signatures))
