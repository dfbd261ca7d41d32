import os
import subprocess
import sys


def test_onnx_runtime_stores_no_device_id(tmp_path):
    unset = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    program = "import cbir_ray, onnxruntime"
    subprocess.run(
        [sys.executable, "-c", program], env=environment | {"HOME": tmp_path}, check=True
    )
    assert list(tmp_path.rglob("*")) == []
