"""Which of a repository's GGUF files is the model. Sizes are in megabytes."""

import gguf
import pytest

from fondly.models.local.choice import choose_gguf

PARTS = {"m-Q4_K_M-00001-of-00002.gguf": 40_000, "m-Q4_K_M-00002-of-00002.gguf": 20_000}


@pytest.mark.parametrize(
    ("model", "size", "others"),
    [
        ("m-Q4_K_M.gguf", 4900, {"m-Q8_0.gguf": 8500, "m-BF16.gguf": 16_000, "m-IQ1_S.gguf": 2000}),
        ("m-Q4_K_M.gguf", 398, {"m-Q2_K.gguf": 339, "m-f16.gguf": 994, "README.md": 1}),
        ("m-MXFP4.gguf", 12_100, {"eagle3-m-Q8_0.gguf": 900, "eagle3-m-BF16.gguf": 1700}),
        ("m-Q8_0.gguf", 8500, {"a-helper-Q4_K_M.gguf": 400, "MTP/x-Q4_K_M.gguf": 300}),
        ("m-Q4_K_M.gguf", 4900, {"a-Q4_K_M.gguf": 2000}),
        ("m-Q8_0.gguf", 1800, {"draft-Q4_K_M.gguf": 480}),
        ("m-MTP-Q4_K_M.gguf", 16_000, {"head-Q4_K_M.gguf": 900, "imatrix.gguf": 10}),
        ("model.GGUF", 4000, {"extra-q4_0.gguf": 100}),
        ("m-Q3_K_M.gguf", 48_000, PARTS | {"m-IQ1_S.gguf": 25_000}),
        (None, 0, PARTS | {"small-Q8_0.gguf": 900}),
        (None, 0, {"model.safetensors": 900}),
    ],
)
def test_the_model_is_told_by_its_size(model, size, others):
    assert choose_gguf(others | ({model: size} if model else {}), lambda _: b"") == model


@pytest.mark.parametrize(
    ("architecture", "metadata"),
    [("clip", {}), ("llama", {"general.type": "adapter"}), ("novel", {"novel.target_layers": "2"})],
)
def test_a_large_auxiliary_file_is_told_by_its_header(tmp_path, architecture, metadata):
    def header(architecture, metadata):
        writer = gguf.GGUFWriter(tmp_path / "file.gguf", architecture)
        writer.add_array("general.tags", ["a", "b"])
        writer.add_uint32("general.file_type", 7)
        for key, value in metadata.items():
            writer.add_string(key, value)
        writer.add_token_list(["word"] * 1000)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        return (tmp_path / "file.gguf").read_bytes()[:1000]

    headers = {
        "a-Q4_K_M.gguf": header(architecture, metadata),
        "m-Q8_0.gguf": header("llama", {"general.type": "model"}),
    }
    assert choose_gguf({"a-Q4_K_M.gguf": 900, "m-Q8_0.gguf": 175}, headers.get) == "m-Q8_0.gguf"
    assert choose_gguf({"a-Q4_K_M.gguf": 900}, headers.get) is None
