"""Builds TensorFlow Lite files one operator at a time, and runs them with TensorFlow Lite's reference kernels."""

import flatbuffers
import numpy as np
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.python.interpreter import Interpreter, OpResolverType

BATCH = 3


class Graph:
    """Tensors are indices. A free batch has extent 1 in the file, as the converter writes it, and runs at BATCH."""

    def __init__(self, random: np.random.Generator, dtype: str, free: bool) -> None:
        self.random, self.dtype, self.free = random, dtype, free
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])
        self.steps: list[str] = []

    def shape(self, index: int) -> list[int]:
        return list(self.graph.tensors[index].shape)

    def scale(self, index: int) -> tuple[float, int] | None:
        found = self.graph.tensors[index].quantization
        return found and (found.scale[0], found.zeroPoint[0])

    def new_scale(self, span: float = 8, dtype: str = "") -> tuple[float, int] | None:
        dtype = dtype or self.dtype
        if dtype == "float32":
            return None
        step = float(np.float32(span * self.random.uniform(0.8, 1.2) / 2 ** np.iinfo(dtype).bits))
        if dtype == "int16" or self.random.random() < 0.15:
            return step, 0
        return step, int(self.random.integers(-20, 20)) + 128 * (dtype == "uint8")

    def tensor(self, shape: list[int], dtype: str, scale: tuple | None) -> int:
        tensors = self.graph.tensors
        tensors.append(schema.TensorT(list(shape), getattr(schema.TensorType, dtype.upper()), 0, f"t{len(tensors)}"))
        if scale:
            steps = np.atleast_1d(scale[0]).tolist()
            tensors[-1].quantization = schema.QuantizationParametersT(scale=steps, zeroPoint=[scale[1]] * len(steps))
        return len(tensors) - 1

    def input(self, shape: list[int], scale: tuple | None, free: bool = False) -> int:
        index = self.tensor([1, *shape[1:]] if free else shape, self.dtype, scale)
        if free:
            self.graph.tensors[index].shapeSignature = [-1, *shape[1:]]
        self.graph.inputs.append(index)
        return index

    def constant(self, values: np.ndarray, scale: tuple | None = None) -> int:
        index = self.tensor(values.shape, values.dtype.name, scale)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def integers(self, values: object) -> int:
        return self.constant(np.array(values, np.int32))

    def sample(self, shape: list[int], dtype: str, scale: tuple | None) -> np.ndarray:
        """No value is near 0, as it may be a divisor."""
        values = self.random.uniform(0.3, 3, shape) * self.random.choice([-1, 1], shape)
        if scale:
            values = np.clip(np.round(values / scale[0]) + scale[1], np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.asarray(values).astype(dtype)

    def add(self, name: str, inputs: list[int], scale: tuple | None, table: str = "", **settings: object) -> int:
        """Adds an operator, and returns one of its results. `table` names its options; `results` counts."""
        count, dtype = settings.pop("results", 1), settings.pop("dtype", self.dtype)
        self.steps.append(f"{name}({', '.join(map(self.describe, inputs))}) {settings}")
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        outputs = [self.tensor([], dtype, scale) for _ in range(count)]
        operator = schema.OperatorT(opcodeIndex=len(self.graph.operators), inputs=inputs, outputs=outputs)
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")(**settings)
        self.graph.operators.append(operator)
        self.graph.outputs = self.graph.outputs + outputs
        self.infer_shapes(outputs)
        return outputs[self.random.integers(count)]

    def choose_outputs(self, last: int) -> None:
        """Some results are both read and outputs, and some are neither."""
        read = {index for operator in self.graph.operators for index in operator.inputs}
        kept = [i for i in self.graph.outputs if i == last or self.random.random() < (0.1 if i in read else 0.6)]
        self.graph.outputs = self.random.permutation(kept).tolist()

    def describe(self, index: int) -> str:
        if index < 0:
            return "none"
        tensor = self.graph.tensors[index]
        kind = next(name for name, code in vars(schema.TensorType).items() if code == tensor.type).lower()
        if kind == "int32" and not tensor.quantization:
            return str(np.frombuffer(self.model.buffers[tensor.buffer].data, np.int32).tolist())
        return f"{'constant ' * bool(tensor.buffer)}{kind}{[int(n) for n in tensor.shapeSignature or tensor.shape]}"

    def content(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def interpreter(self, content: bytes, batch: int) -> Interpreter:
        lite = Interpreter(model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
        for index in self.graph.inputs:
            if self.graph.tensors[index].shapeSignature:
                lite.resize_tensor_input(index, [batch, *self.shape(index)[1:]])
        lite.allocate_tensors()
        return lite

    def infer_shapes(self, outputs: list[int]) -> None:
        content = self.content()
        small, large = self.interpreter(content, 1), self.interpreter(content, BATCH)
        for index in outputs:
            signature = [
                a if a == b else -1 for a, b in zip(small.get_tensor(index).shape, large.get_tensor(index).shape)
            ]
            self.graph.tensors[index].shape = [abs(extent) for extent in signature]
            self.graph.tensors[index].shapeSignature = signature if -1 in signature else None

    def entry(self, index: int, values: np.ndarray) -> dict:
        step, zero = self.scale(index) or (0, 0)
        reals = (values.astype(np.float64) - zero) * (step or 1)
        return {"shape": values.shape, "values": reals.ravel().tolist(), "step": step}

    def results(self) -> dict:
        """Seeded inputs and TensorFlow Lite's outputs. Quantised values are the reals that they stand for."""
        lite = self.interpreter(self.content(), BATCH)
        inputs = {}
        for port in lite.get_input_details():
            values = self.sample(port["shape"], np.dtype(port["dtype"]).name, self.scale(port["index"]))
            lite.set_tensor(port["index"], values)
            inputs[port["name"]] = self.entry(port["index"], values)
        lite.invoke()
        return {"inputs": inputs, "outputs": {f"t{i}": self.entry(i, lite.get_tensor(i)) for i in self.graph.outputs}}
