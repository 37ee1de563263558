import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.support.scenes import backdrop, crossing
from vad.encoders.hub import Siglip, Xclip
from vad.errors import InputError


def test_a_vector_depends_on_its_own_picture_alone(tiny_model):
    pictures = [backdrop(seed=seed) for seed in range(3)]
    tower = Siglip(model=str(tiny_model)).tower()
    vectors = tower.encode(pictures)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert tower.encode(pictures[2:])[0] == pytest.approx(vectors[2], abs=1e-3)
    assert vectors[0] != pytest.approx(vectors[2], abs=1e-3)


def test_a_model_folder_is_known_by_its_weights(tiny_model, tmp_path):
    copy = Siglip(model=str(shutil.copytree(tiny_model, tmp_path / "copy")))
    assert copy.identity() == Siglip(model=str(tiny_model)).identity()
    weights = tmp_path / "copy/model.safetensors"
    save_file({name: array + 1 for name, array in load_file(weights).items()}, weights)
    assert copy.identity() != Siglip(model=str(tiny_model)).identity()


def test_eight_bits_give_nearly_the_vectors_of_thirty_two(monkeypatch):
    monkeypatch.setattr("vad.encoders.hub.gpu_kind", lambda: None)
    pictures = [next(crossing(1, [(-1, 1)])), np.zeros((50, 90, 3), np.uint8), backdrop(448, 252)]
    rough, exact = (Siglip(precision=p).tower().encode(pictures) for p in ("auto", "float32"))
    assert 0.99 < np.diag(rough @ exact.T).min() < 1 - 1e-5
    assert (rough @ exact.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_sentences_are_encoded_once_for_all_stores(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    encoder = Siglip(model=str(tiny_model))
    first = encoder.sentence_vectors(["a fire"])
    (kept,) = tmp_path.rglob("*.npy")
    kept.write_bytes(kept.read_bytes()[:140])
    assert encoder.sentence_vectors(["a fire"]) == pytest.approx(first)
    assert encoder.sentence_vectors(["a yard"]) != pytest.approx(first)
    monkeypatch.delattr(Siglip, "text_tower")
    assert encoder.sentence_vectors(["a fire"]) == pytest.approx(first)


def test_prompts_reach_the_model_in_lower_case(tiny_model):
    """This tokenizer, like SigLIP 2's, tells capitals apart."""
    vectors = Siglip(model=str(tiny_model)).text_tower().encode(["A Fire", "a fire", "a yard"])
    assert vectors[0] == pytest.approx(vectors[1], abs=1e-5)
    assert vectors[0] != pytest.approx(vectors[2], abs=1e-3)


@pytest.mark.parametrize("precision", ["auto", "float32"])
@pytest.mark.parametrize("fault", ["cut short", "missing weights", "other size", "no config"])
def test_a_broken_model_is_refused_and_never_filled_with_random_weights(
    tiny_model, tmp_path, fault, precision
):
    folder = shutil.copytree(tiny_model, tmp_path / "copy")
    weights = folder / "model.safetensors"
    if fault == "cut short":
        weights.write_bytes(weights.read_bytes()[:5000])
    elif fault == "missing weights":
        save_file({k: v for k, v in load_file(weights).items() if "head" not in k}, weights)
    elif fault == "other size":
        config = folder / "config.json"
        config.write_text(config.read_text().replace('"image_size": 32', '"image_size": 64'))
    else:
        (folder / "config.json").unlink()
    with pytest.raises(InputError, match=r"copy: not a .*SigLIP model"):
        Siglip(model=str(folder), precision=precision).tower()


def test_xclip_gives_what_its_own_processor_and_model_give():
    import torch
    import transformers

    encoder, clip = Xclip(precision="float32"), np.stack(list(crossing(8, [(0, 8)], (224, 224), 1)))
    folder = encoder.fetch()
    pixels = transformers.AutoProcessor.from_pretrained(folder)(
        images=[list(clip)], return_tensors="pt"
    )
    model = transformers.XCLIPModel.from_pretrained(folder)
    with torch.inference_mode():
        expected = model.get_video_features(pixels["pixel_values"]).pooler_output.numpy()
    assert encoder.clip_frames() == len(clip)
    assert encoder.tower().encode([clip]) == pytest.approx(
        expected / np.linalg.norm(expected), abs=1e-4
    )
