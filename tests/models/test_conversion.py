import numpy as np

from fondly.models.encoder import MULTILINGUAL, load_encoder
from fondly.models.entailment import load_entailment


def test_the_converted_encoder_puts_translations_together():
    texts = ["I have a dog", "Tengo un perro", "我养了一只狗", "Paris is big"]
    vectors = np.array([load_encoder(MULTILINGUAL).encode(text).vectors.mean(0) for text in texts])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    spanish, chinese, unrelated = vectors[1:] @ vectors[0]
    assert min(spanish, chinese) > 0.9
    assert unrelated < 0.2


def test_the_converted_entailment_model_tells_a_translation_from_a_denial():
    judge = load_entailment().judge
    assert judge("Ich arbeite als Krankenpfleger.", "I am a nurse.").entails > 0.8
    assert judge("I am not a nurse. " + "The trains were late. " * 60, "I am a nurse.").contradicts > 0.8
