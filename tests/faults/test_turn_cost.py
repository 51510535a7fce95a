from fondly.models.encoder import Encoder


def test_a_turn_encodes_its_message_once(sam, session, monkeypatch):
    encoded, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, text: encoded.append(text) or encode(self, text))
    sam.say(session, said := "My neighbour lent me a tandem bicycle in Lisbon.")
    assert encoded.count(said) == 1
