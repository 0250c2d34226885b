"""One random change to one field of a model, found through protobuf's reflection."""

from collections import defaultdict

import onnx
from google.protobuf.descriptor import FieldDescriptor

WORDS = ["", "ghost", "ai.onnx", "ai.onnx.ml", "com.microsoft", "Relu", "Add", "Upsample"]
# Nothing reads these.
FREE_TEXT = {"doc_string", "denotation", "producer_name", "producer_version", "model_version"}


def _messages(message, path="model"):
    yield path, message
    for field, value in message.ListFields():
        if field.message_type:
            for i, item in enumerate(value if field.is_repeated else [value]):
                yield from _messages(item, f"{path}.{field.name}" + f"[{i}]" * field.is_repeated)


def _scalar(field, old, names, rng):
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    if field.type == FieldDescriptor.TYPE_STRING:
        return rng.choice(rng.choice([WORDS, names]))
    if field.type == FieldDescriptor.TYPE_BYTES:
        return rng.choice([b"", old[:-1], old + b"\0", old + old])
    number = rng.choice([0, 1, 2, 7, 99, -1, old + 1, old - 1])
    if field.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
        return float(number)
    return min(abs(number) if field.type == FieldDescriptor.TYPE_UINT64 else number, 2**31 - 1)


def _change_list(items, field, names, rng):
    at = rng.randrange(len(items)) if items else 0
    ways = ["remove", "repeat", "swap", "add", *([] if field.message_type else ["set", "set"])]
    way = rng.choice(ways) if items else "add"
    if way == "remove":
        del items[at]
    elif way == "repeat":
        items.append(items[at])
    elif way == "swap":
        items.reverse()
    elif way == "set":
        items[at] = _scalar(field, items[at], names, rng)
    elif field.message_type:
        items.add()
    else:
        items.append(_scalar(field, b"" if field.type == field.TYPE_BYTES else 0, names, rng))
    return f"{way} {at}" + ("" if field.message_type else f": {list(items)[:8]}")


def _change_field(message, field, names, rng):
    if field.is_repeated:
        return _change_list(getattr(message, field.name), field, names, rng)
    if message.HasField(field.name) and (field.message_type or rng.random() < 0.3):
        message.ClearField(field.name)
        return "clear"
    if field.message_type:
        getattr(message, field.name).SetInParent()
        return "create"
    setattr(message, field.name, _scalar(field, getattr(message, field.name), names, rng))
    return f"= {getattr(message, field.name)!r:.40}"


def mutate(original, rng):
    """A changed copy, and what was changed. Each kind of message is equally likely."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    by_kind = defaultdict(list)
    for path, message in _messages(model):
        by_kind[message.DESCRIPTOR.name].append((path, message))
    names = [name for _, node in by_kind["NodeProto"] for name in (*node.input, *node.output)]
    names += [each.name for _, each in by_kind["AttributeProto"] + by_kind["FunctionProto"]]
    path, message = rng.choice(rng.choice([found for found in by_kind.values() if found]))
    fields = [field for field, _ in message.ListFields()]
    if not fields or rng.random() < 0.3:
        fields = message.DESCRIPTOR.fields
    field = rng.choice([f for f in fields if f.name not in FREE_TEXT] or message.DESCRIPTOR.fields)
    return model, f"{path}.{field.name} {_change_field(message, field, names or WORDS, rng)}"
