"""The author's paths are found and shortened, and whatever only looks like one stays."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxfix
from graphs import fix, fix_and_compare, parse
from rule_support import found, in_branch, in_function

TRACE = "pkg.torch.onnx.stack_trace"
VENV = "/home/alice/work/.venv/lib/python3.11/site-packages"


def noted(text, key="note"):
    model = parse("(float[2] x) => (float[2] y) { y = Relu(x) }")
    model.metadata_props.add(key=key, value=text)
    return model


def shortened(text, key="note"):
    """Also asserts that there was a finding just if the text changed, and that it has gone."""
    model = noted(text, key)
    fixed = fix(model, simplify=False)
    result = fixed.model.metadata_props[0].value
    assert len(found(model, "local-path")) == (result != text)
    assert found(fixed.model, "local-path") == []
    assert fix(fixed.model, simplify=False).model == fixed.model
    return result


def frames(*paths):
    return "".join(f'  File "{path}", line 7, in forward\n    x = a / b\n' for path in paths)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # tf2onnx, Ultralytics and transformers
        ("converted from /data/alice/runs/saved_model", "converted from saved_model"),
        ("YOLOv8n model trained on /usr/src/app/coco.yaml", "YOLOv8n model trained on coco.yaml"),
        (r"model trained on C:\Users\alice\sets\data.yaml", "model trained on data.yaml"),
        ("{'data': '/content/sets/d.yaml', 'batch': 1}", "{'data': 'd.yaml', 'batch': 1}"),
        ('{"_name_or_path": "/fsx/alice/bert"}', '{"_name_or_path": "bert"}'),
        ("/home/alice", "~"),
        ("/Users/alice/", "~/"),
        ("/scratch/alice", "~"),
        ("/home/alice/runs/alice", "~"),
        ("/root/runs/exp3", "exp3"),
        ("/mnt/c/Users/alice/net", "net"),
        ("/nas/alice/run /work/alice/run2", "run run2"),
        ("exported from /data/alice/run, ckpt=/data/alice/last", "exported from run, ckpt=last"),
        ("/cluster/home/alice/run", "run"),
        ("see /home/alice/a.pt, /tmp/b/c.pt and (/opt/x/d).", "see a.pt, c.pt and (d)."),
        (
            "It is in /home/alice/best.pt. Use it and/or not.",
            "It is in best.pt. Use it and/or not.",
        ),
        ("in /home/alice/run by the I/O team", "in run by the I/O team"),
        ("train.py --out=/home/alice/out --in /tmp/a/b", "train.py --out=out --in b"),
        ("PATH=/home/alice/bin:/home/alice/tools", "PATH=bin:tools"),
        ("PosixPath('/home/alice/a.pt')", "PosixPath('a.pt')"),
        ("模型来自/home/张三/项目/模型.pt", "模型来自模型.pt"),
        ("before\0/home/alice/a.pt\0after", "before\0a.pt\0after"),
        # Spaces
        ("from /Users/Alice Smith/My Models/best.pt today", "from best.pt today"),
        ("'/Users/Alice Smith/My Models/run 2'", "'run 2'"),
        ("/Users/Alice Smith", "~"),
        ("at /home/o'brien/net/a.pt", "at a.pt"),
        (r"in C:\Users\Alice Smith\OneDrive - Acme, Inc\run and more", "in run and more"),
        (r"C:\Program Files (x86)\Acme\a.pt", "a.pt"),
        (r"cp /home/alice/my\ runs/a.pt .", "cp a.pt ."),
        # Windows, servers and URLs of files
        (r"d:\runs\exp\weights", "weights"),
        (r"D:\best.pt", "best.pt"),
        ("C:/Users/alice/net", "net"),
        (r"C:/Users/alice\nets\a.pt", "a.pt"),
        (r"\\?\C:\Users\alice\a.pt", "a.pt"),
        (r"\\nas01\team\alice\run", "run"),
        (r"\\wsl$\Ubuntu\home\alice", "~"),
        ("file:///home/alice/my%20runs/a.pt", "a.pt"),
        ("file:///C:/Users/alice/a.pt", "a.pt"),
        ("file://nas01/team/run", "run"),
        ("file:/anywhere/mlruns", "mlruns"),
        ("sqlite:////home/alice/mlflow.db", "mlflow.db"),
        # Escapes
        (r'{"a": "\/home\/alice\/a.pt"}', '{"a": "a.pt"}'),
        (r"{'a': 'C:\\Users\\alice\\new.pt'}", "{'a': 'new.pt'}"),
        (r'{"a": "one\n/home/alice/a.pt\ntwo"}', r'{"a": "one\na.pt\ntwo"}'),
        # Stack traces
        (frames(f"{VENV}/torch/nn/modules/conv.py"), frames("torch/nn/modules/conv.py")),
        (frames("/usr/lib/python3/dist-packages/timm/a.py"), frames("timm/a.py")),
        (frames("/opt/conda/lib/python3.10/json/decoder.py"), frames("json/decoder.py")),
        (frames(r"C:\Users\alice\Python311\Lib\json\decoder.py"), frames("json/decoder.py")),
        (frames(r"C:\conda\lib\site-packages\torch\_ops.py"), frames("torch/_ops.py")),
        (frames("/home/alice/pytorch/torch/nn/init.py"), frames("torch/nn/init.py")),
        (frames("/train.py"), frames("train.py")),
        (frames("/home/alice/net.py"), frames("net.py")),
        (frames("/app/a (old), b/net.py"), frames("net.py")),
        (
            frames("/data/alice/shop/train.py", "/data/alice/shop/nets/unet.py"),
            frames("train.py", "nets/unet.py"),
        ),
        (frames("/tmp/a.py", "/data/alice/b.py", "/x/y/bob/c.py"), frames("a.py", "b.py", "c.py")),
        (frames("/home/alice/p/a.py", "/home/alice/p/alice-3/b.py"), frames("a.py", "b.py")),
        (
            frames("<eval_with_key>.3 from /app/nets/a.py:9 in f"),
            frames("<eval_with_key>.3 from a.py:9 in f"),
        ),
        (
            f"{VENV}/torch/nn/functional.py(9): relu\n/srv/My Nets/net.py(12): forward\n",
            "torch/nn/functional.py(9): relu\nnet.py(12): forward\n",
        ),
        ("C:\\new\\test.py(3): <module>\n", "test.py(3): <module>\n"),
    ],
)
def test_paths(text, expected):
    assert shortened(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "https://example.com/home/alice/best.pt",
        "AGPL-3.0 (https://example.com/license?next=/home/a/b.pt)",
        r'{"url": "https:\/\/example.com\/home\/alice\/a.pt"}',
        "s3://bucket/home/alice/a.pt hf://org/model/a.onnx //cdn.example.com/a/b.json",
        "/model/layer1/layer1.0/conv1/Conv",
        "['/root/conv/Conv_2', '/var/Gemm_output_0', '/content/proj/MatMul']",
        "/model.22/dfl/conv/Conv_output_0 is computed in head.py",
        "/encoder/layer.0/attention/self",
        "StatefulPartitionedCall/model/home/dense/BiasAdd:0",
        '{"$ref": "#/home/items", "path": "/data/attributes/title", "from": "/users/0/name"}',
        "/content/0/text /media/type /private/key",
        "{0: '/m/01g317', 1: '/h/home_office', 2: '/Home/Kitchen', 3: 'tv/monitor'}",
        '["</s>", "/home", "/usr", "://", "C:\\\\", "\\\\\\\\", "/", "a:/", "file://"]',
        r"{% for m in messages %}Q:\n{{ m }}\nA:\n\n{% endfor %}",
        r'{"template": "x:\nabc\tdef\nghi", "tex": "\\alpha\\beta\\gamma\nabc\ndef"}',
        "y = x / 255 // 2; z = a /b/c; 1/2/2024; km/h",
        "models/net.py ./runs/a.pt ../a/b.pt ~/nets/a.pt",
        "/dev/null /usr/bin/env /etc/app/config.yaml /v1/predict",
        frames("torch/fx/passes/runtime_assert.py", "<string>", "nets/unet.py"),
    ],
)
def test_what_is_no_local_path_stays(text):
    assert shortened(text) == text


def test_the_producer():
    model = noted("")
    model.producer_name = "/home/alice/net/export.py"
    assert len(found(model, "local-path")) == 1
    assert fix(model).model.producer_name == "export.py"


def test_the_key_says_what_a_value_is():
    assert shortened("/fsx/team/run", key="output_dir") == "run"
    assert shortened("/fsx/team/run", key="scope") == "/fsx/team/run"
    labels = "{0: '/home/kitchen', 1: '/media/books'}"
    assert shortened(labels, key="names") == labels
    assert shortened("/home/alice/labels.txt", key="labels") == "labels.txt"


def holders(model):
    """Every message that has a doc string."""
    if "doc_string" in model.DESCRIPTOR.fields_by_name:
        yield model
    for field, content in model.ListFields():
        if field.message_type:
            for message in [content] if hasattr(content, "ListFields") else content:
                yield from holders(message)


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize("make", [in_branch, in_function])
def test_no_trace_is_left_anywhere(make, simplify):
    body = "k = Constant<value = float[4] {1, 2, 3, 4}>() s = Mul(x, k) r = Add(s, w)"
    operands = {"operands": "x, w"} if make is in_function else {}
    model = make(body, "r", ir_version=10, w=(4,), **operands)
    model.training_info.add().algorithm.name = "/home/alice/algorithm.pb"
    count = 1
    for holder in holders(model):
        holder.doc_string = "by /home/alice/a.py"
        count += 1
        if hasattr(holder, "metadata_props"):
            holder.metadata_props.add(key="origin", value=r"C:\Users\alice\b.py")
            count += 1
    [finding] = found(model, "local-path")
    assert f"holds {count} local paths" in finding.message
    fixed = fix(model, simplify=simplify).model
    assert b"alice" not in fixed.SerializeToString()
    assert fixed.graph.input[0].doc_string == "by a.py"
    assert fixed.graph.metadata_props[0].value == "b.py"


@pytest.mark.parametrize("home", ["/home/alice/shop", r"C:\Users\Alice Smith\shop"])
@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_findings_still_name_file_and_line(exporter, home):
    model = parse("(float[n] x) => (int64[1, m] y) { y = NonZero(x) }", ir_version=10)
    stack = [("train.py", 3), ("nets/unet.py", 12), ("env/site-packages/torch/_ops.py", 99)]
    stack = [(f"{home}/{file}".replace("/", home[home.index("shop") - 1]), n) for file, n in stack]
    node = model.graph.node[0]
    if exporter == "dynamo":
        trace = "".join(f'  File "{file}", line {line}, in f\n' for file, line in stack)
        node.metadata_props.add(key=TRACE, value=trace)
    else:
        node.doc_string = "".join(f"{file}({line}): f\n" for file, line in reversed(stack))
    fixed = fix_and_compare(model, simplify=False)
    assert fixed.fired["shorten-local-path"] == 3
    assert [finding.source for finding in fixed.report.findings] == [f"{stack[1][0]}:12"]
    assert found(fixed.model, "unknown-shape")[0].source == "nets/unet.py:12"
    assert "nets/unet.py:12" in str(onnxfix.load(fixed.model).explain("y"))


def test_the_example_is_the_authors_own_file():
    [finding] = found(noted(frames(f"{VENV}/timm/a.py", "/app/net.py", "/app/b.py")), "local-path")
    assert finding.message == "the file holds 3 local paths, such as '/app/net.py' in a stack trace"


def test_ignored_paths_stay():
    model = onnxfix.load(noted("/home/alice/a.pt"))
    model._ignored = ["local-path"]
    assert model.check() == model.fix().findings == []
    assert b"/home/alice/a.pt" in model.to_bytes()


def test_text_that_is_no_utf8_survives():
    data = noted("?/home/alice/a.pt /home/alice/?.pt").SerializeToString().replace(b"?", b"\xff")
    model = onnxfix.load(data)
    model.fix()
    assert b"\xffa.pt \xff.pt" in model.to_bytes()


PIECES = ["/", "\\", "\\\\", "home", "Users", "alice", "C:", " ", '"', "'", "\n", "a.py", "(3): "]
PIECES += ['File "', '", line 3', "file:", "//", "é", "n", "site-packages", "/tmp/", ",", "?", "u"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
NAMES = st.sampled_from(["nets", "My Runs", "é", "new", "a (1)", "u1", "x.y"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(TEXTS, min_size=1, max_size=3), st.booleans())
def test_any_text_is_cured_at_once_and_json_stays_valid(texts, only_ascii):
    shortened(texts[0])
    assert len(json.loads(shortened(json.dumps(texts, ensure_ascii=only_ascii)))) == len(texts)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from(["/home/alice", "/Users/alice", r"C:\Users\alice", r"\\nas\users\alice"]),
    st.lists(NAMES, max_size=3),
    st.booleans(),
    st.integers(0, 2),
)
def test_a_path_is_found_under_any_escaping(home, folders, is_frame, layers):
    path = ("/" if home[0] == "/" else "\\").join([home, *folders, "net.py"])
    text, expected = (frames(path), frames("net.py")) if is_frame else (path, "net.py")
    for _ in range(layers):
        text, expected = json.dumps({"a": text}), json.dumps({"a": expected})
    assert shortened(text) == expected
