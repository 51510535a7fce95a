"""Where the embedded model is loaded, with a stand-in for the GPU."""

from types import SimpleNamespace

import pytest

from fondly.models.local.llama import _start, import_library


@pytest.mark.parametrize(
    ("device", "loads_there", "tried"),
    [("CPU", True, [0]), ("GPU", True, [-1]), ("IGPU", True, [-1]), ("GPU", False, [-1, 0])],
)
def test_a_gpu_is_used_if_the_model_loads_on_it(monkeypatch, tmp_path, device, loads_there, tried):
    library, layers = import_library(), []

    def server(parameters):
        layers.append(parameters.n_gpu_layers)
        if parameters.n_gpu_layers and not loads_there:
            raise RuntimeError("Out of memory.")

    kind = getattr(library.ggml_backend_dev_type, f"GGML_BACKEND_DEVICE_TYPE_{device}")
    monkeypatch.setattr(library, "get_device_info", lambda: [{"type": kind}])
    monkeypatch.setattr(library, "Server", server)
    (tmp_path / "model.gguf").touch()
    _start(library, tmp_path / "model.gguf", SimpleNamespace(threads=1, context_window=512), "key")
    assert layers == tried
