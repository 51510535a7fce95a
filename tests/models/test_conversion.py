import numpy as np

from fondly.models.encoder import MULTILINGUAL, load_encoder


def test_the_converted_encoder_puts_translations_together():
    texts = ["I have a dog", "Tengo un perro", "我养了一只狗", "Paris is big"]
    vectors = np.array([load_encoder(MULTILINGUAL).encode(text).vectors.mean(0) for text in texts])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    spanish, chinese, unrelated = vectors[1:] @ vectors[0]
    assert min(spanish, chinese) > 0.9
    assert unrelated < 0.2
