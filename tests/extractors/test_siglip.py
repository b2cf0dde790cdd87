import cv2
import numpy as np
import pytest

from ddray.demo.dataset import draw_frames
from ddray.errors import InputError
from ddray.extractors.inference import Device, cpu_has_bf16, cpu_has_vnni
from ddray.extractors.low_light import lit
from ddray.extractors.siglip.changes import stand_ins
from ddray.extractors.siglip.checkpoint import REPO, REVISION, SIDE
from ddray.extractors.siglip.copies import greyed, mirrored
from ddray.extractors.siglip.extractor import VECTORS, ChangedPictures, Siglip, upper_body_boxes
from ddray.extractors.siglip.sentences import sentence_vectors
from ddray.extractors.view import view
from ddray.settings import ExtractionSettings
from ddray.skeleton import Joint
from tests.pytorch import run_in_pytorch

SETTINGS = ExtractionSettings()
WORDS = ["the word PIZZA", "the word GUITAR"]
BODY = np.random.default_rng(0).uniform(100, 380, (18, 2))
NOBODY = np.full((1, 18, 2), np.nan)


@pytest.fixture(scope="module")
def siglip():
    return Siglip(SETTINGS, Device("cpu", "int8" if cpu_has_bf16() else "f32")).encoder


def drawn():
    return next(iter(draw_frames(1, [("phone", 1)], 1, (640, 480))))


def test_a_steered_vector_describes_what_is_at_that_hand(siglip):
    picture, joints = np.full((448, 448, 3), 255, np.uint8), NOBODY.copy()
    for word, wrist, row in (("PIZZA", Joint.RIGHT_WRIST, 90), ("GUITAR", Joint.LEFT_WRIST, 370)):
        cv2.putText(picture, word, (130, row + 20), cv2.FONT_HERSHEY_SIMPLEX, 2, (0, 0, 0), 4)
        joints[0, wrist] = 224, row
    (features,) = siglip.features([picture], joints)
    assert (features[1:3] @ sentence_vectors(WORDS, SETTINGS).T).argmax(axis=1).tolist() == [0, 1]


def test_without_a_driver_the_whole_view_remains(siglip):
    (features,) = siglip.features([drawn()], NOBODY)
    np.testing.assert_allclose(features[: len(VECTORS)], features[[0] * len(VECTORS)], atol=1e-3)
    assert np.isnan(features[len(VECTORS) :]).all()
    assert len(ChangedPictures(siglip).finish(np.zeros((0, 18, 3)))) == 0


@pytest.mark.skipif(not cpu_has_vnni(), reason="int8 needs VNNI instructions, which this CPU lacks")
def test_int8_without_bf16_gives_nearly_the_same_vectors(siglip):
    encoders = siglip, Siglip(SETTINGS, Device("cpu", "int8-f32")).encoder
    usual, other = (each.features([drawn()], BODY[None])[0, : len(VECTORS)].astype(float) for each in encoders)
    assert 0 < np.linalg.norm(usual - other, axis=1).max() < 0.15


def test_a_sentence_that_is_too_long_is_refused():
    with pytest.raises(InputError, match="too long"):
        sentence_vectors(["a driver " * 40], SETTINGS)


def test_the_view_closes_in_on_a_small_driver_and_keeps_the_hands():
    size, joints = np.array([1920, 1080]), (BODY / 4 + 900)[None]
    (box,) = upper_body_boxes(joints, size) * size
    assert box[1].tolist() == [540, 540]
    assert ((box[0] < joints[0, : Joint.RIGHT_HIP]) & (joints[0, : Joint.RIGHT_HIP] < box.sum(axis=0))).all()


def test_a_still_driver_is_looked_at_seldom_a_change_at_once_and_twice():
    pictures, joints = [drawn()] * 45, np.repeat(BODY[None], 45, axis=0)
    joints[20:, Joint.LEFT_WRIST] += 80
    looked_at = np.unique(stand_ins(pictures, joints))
    assert {20, 21} < set(looked_at)
    assert len(looked_at) <= 17
    assert np.diff(looked_at).max() == 3


def test_a_restless_driver_costs_no_more_than_the_allowance():
    joints = BODY + np.random.default_rng(1).normal(0, 40, (45, 18, 2))
    assert 25 <= len(np.unique(stand_ins([drawn()] * 45, joints))) <= 30
    assert stand_ins([drawn()] * 5, joints[:5]).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("alter", "wrist"), [(greyed, Joint.LEFT_WRIST), (mirrored, Joint.RIGHT_WRIST)])
def test_a_copys_joints_follow_its_picture(alter, wrist):
    picture = np.zeros((480, 640, 3), np.uint8)
    cv2.circle(picture, BODY[Joint.LEFT_WRIST].astype(int).tolist(), 8, (255, 255, 255), -1)
    altered, joints = alter(picture, BODY, np.random.default_rng(0))
    np.testing.assert_allclose(np.argwhere(altered[..., 0] > 70).mean(axis=0)[::-1], joints[wrist], atol=3)


def test_only_a_dark_picture_is_lit():
    picture = drawn()
    assert lit(picture) is picture
    assert lit(picture // 3).max() == 255
    assert not lit(picture * 0).any()


@pytest.mark.reference
def test_both_towers_match_transformers(siglip, tmp_path):
    picture = view(drawn(), np.array([(0.0, 0.0), (1.0, 1.0)]))
    code = f"""
import torch, transformers
model = transformers.AutoModel.from_pretrained("{REPO}", revision="{REVISION}")
tokenizer = transformers.AutoTokenizer.from_pretrained("{REPO}", revision="{REVISION}")
tokens = tokenizer([text.lower() for text in arguments], padding="max_length", max_length=64, return_tensors="pt")
pixels = torch.tensor(given / 127.5 - 1, dtype=torch.float32).reshape(1, {SIDE}, {SIDE}, 3).permute(0, 3, 1, 2)
with torch.no_grad():
    output = model(input_ids=tokens["input_ids"], pixel_values=pixels)
result = torch.cat([output.image_embeds, output.text_embeds]).numpy()
"""
    image, *texts = run_in_pytorch(code, picture, tmp_path, *WORDS)
    np.testing.assert_allclose(sentence_vectors(WORDS, SETTINGS), texts, atol=1e-4)
    np.testing.assert_allclose(Siglip(SETTINGS, Device()).encoder.features([drawn()], NOBODY)[0, 0], image, atol=1e-3)
    assert siglip.features([drawn()], NOBODY)[0, 0] @ image > 0.99
