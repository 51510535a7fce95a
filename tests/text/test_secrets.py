import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fondly.text.secrets import MASK, find_secrets, looks_secret, mask_secrets

CASES = json.loads((Path(__file__).parents[1] / "cases" / "secrets.json").read_text(encoding="utf-8"))
# Joined here so that secret scanners leave this file alone.
TAIL = "a1B2c3D4e5F6g7H8i9J0"

# Each secret is between ⟦ and ⟧.
SECRETS = [
    "My password is ⟦swordfish⟧.",
    "my password is ⟦swordfish⟧ and my username is bob",
    "The password for my work email is ⟦Tr0ub4dor&3⟧, don't tell anyone.",
    "I changed my password to ⟦bluebird⟧ yesterday",
    "My password's ⟦plum river engine oak⟧.",
    'The wifi password is "⟦open sesame⟧".',
    "Uses the password ⟦hunter2⟧ everywhere.",
    "⟦hunter2⟧ is my password",
    "Uses ⟦Fluffy2019!⟧ as their bank password.",
    "password should be ⟦k9!mango⟧ I think",
    "user: bob pw: ⟦s3cr3t⟧",
    "login: bob / ⟦mango77⟧",
    "DB_PASSWORD=⟦p4ssw0rd⟧",
    '{"password": "⟦letmein⟧", "user": "bob"}',
    "**Password:** ⟦gr33n-tea⟧",
    "Password:\n⟦gr33n-tea⟧",
    "postgres://app:⟦s3cret⟧@db.example.com/app",
    "Mon mot de passe est ⟦soleil⟧.",
    "Mein Passwort lautet ⟦Sommer2024⟧.",
    "A minha senha é ⟦praia123⟧.",
    "La mia password è ⟦gatto99⟧.",
    "Мой пароль: ⟦кошка123⟧",
    "我的密码是⟦abc12345⟧。",
    "パスワードは⟦sakura99⟧です",
    "İstanbul'da şifrem: ⟦kedi1234⟧",
    "Mother's maiden name is ⟦Okafor⟧.",
    "seed phrase: ⟦ridge lemon cart vivid oak salmon tide ember plate mango drift north⟧",
    "Their password is ⟦monkey⟧.",
    "Their Gmail password, which they never change, is ⟦tulip44⟧.",
    "Unlocks the phone with ⟦4821⟧.",
    "2FA backup code: ⟦abcd-efgh-ijkl⟧",
    "pin ⟦4821⟧",
    "My PIN number is ⟦1984⟧.",
    "The PIN for my debit card is ⟦4 8 2 1⟧.",
    "my pin is ⟦four eight two one⟧",
    "What is your PIN? ⟦7294⟧",
    "⟦482913⟧ is your verification code",
    "The code for the garage is ⟦7731⟧.",
    "Door code ⟦4471⟧.",
    "The shed code is ⟦4471⟧.",
    "The verification code for my order is ⟦482913⟧.",
    "The locker code for my parcel is ⟦482913⟧.",
    "My booking PIN is ⟦4821⟧.",
    "The card for the order is ⟦4111 1111 1111 1111⟧.",
    "La tarjeta del pedido es ⟦4111 1111 1111 1111⟧.",
    "El código de verificación del pedido es ⟦552901⟧.",
    "確認コードは⟦839201⟧です",
    "Alarm code is ⟦C4471X⟧.",
    "the code they texted me is ⟦993 201⟧",
    "The safe combination is ⟦12-34-56⟧.",
    "Phone passcode is ⟦009911⟧.",
    "CVV ⟦737⟧",
    "El código de verificación es ⟦552901⟧.",
    "验证码是⟦839201⟧",
    "⟦378282246310005⟧",
    "Pay for the order with ⟦4012888888881881⟧",
    "Card number is ⟦1234 5678 9012 3456⟧.",
    "send it to ⟦DE89 3704 0044 0532 0130 00⟧ with thanks",
    "⟦nl91abna0417164300⟧",
    "Routing number ⟦021000021⟧, account ⟦123456789012⟧.",
    "Meine Kontonummer ist ⟦532013000⟧.",
    "It's ⟦078-05-1120⟧.",
    "My social security number is ⟦078 05 1120⟧.",
    "National insurance number ⟦QQ 12 34 56 C⟧.",
    "Driver's license is ⟦D1234567⟧.",
    "Passport no. ⟦533401372⟧",
    "Mi DNI es ⟦12345678Z⟧.",
    "Aadhaar: ⟦2345 6789 0123⟧",
    "⟦390.533.447-05⟧",
    f"use ⟦sk-proj-{TAIL}⟧ for now",
    f"⟦ghp_{TAIL}{TAIL[:16]}⟧",
    "⟦AKIA" + "IOSFODNN7EXAMPLE⟧",
    f"Authorization: Bearer ⟦{TAIL}⟧",
    f"⟦eyJ{TAIL}.eyJ{TAIL}.{TAIL}⟧",
    "api_key = '⟦9f86d081884c7d659a2feaa0c55ad015⟧'",
    f"https://example.com/feed?token=⟦{TAIL}⟧&page=2",
    "here: ⟦Zq8vN2xLr5Tb7Kd1Wm4Yc9Hs3Fj6Pa0E⟧",
    f"⟦-----BEGIN RSA PRIVATE KEY-----\n{TAIL}\n-----END RSA PRIVATE KEY-----⟧ is it valid?",
]

ORDINARY = [
    "My password is too short.",
    "The password is incorrect, it says.",
    "Their password is stored in a manager.",
    "Password manager is Bitwarden.",
    "Keeps passwords in 1Password.",
    "Changed their password in 2024.",
    "Changed the password on 2024-03-02.",
    "A password must be 12 characters long.",
    "I need a password to protect spreadsheets.",
    "Forgot your password? Click the link.",
    "Forgot the password for Windows11.",
    "Has a bowling pin from 1950s.",
    "self.user, self.password = user, password",
    "`test_hash_password`: Ensures that hashing works.",
    "Mi contraseña es muy larga.",
    "password = request.form['password']",
    "def login(user: str, password: str) -> None:",
    "connect(password=password, token=self.token)",
    "PASSWORD=${DB_PASSWORD}",
    "api_key = os.environ['OPENAI_API_KEY']",
    "postgres://user:password@localhost/db",
    "The error code is 40413.",
    "It exited with code 1603.",
    "My zip code is 94110.",
    "The discount code is 2024.",
    "The code is 4000 lines long.",
    "Mi código postal es 28013.",
    "Connect the LED to pin 13.",
    "Order number 4111111111111111 hasn't arrived.",
    "Order 112-4839201-5573018, tracking 1Z999AA10123456784.",
    "Call me on +44 7700 900123 or 415-555-0132.",
    "My passport expires on 2031-04-12.",
    "The account has 25000000 followers.",
    "Bought a graphics card 4090.",
    "Fixed in commit 9fceb02d0ae598e95dc970b74767f19372d61af8.",
    "The request id is 550e8400-e29b-41d4-a716-446655440000.",
    "https://docs.google.com/document/d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms/edit",
    "AbstractSingletonProxyFactoryBean2Configuration",
    "The primary key is customer_id_2024_archive.",
    "The secret is 2 eggs and patience.",
    "Uses sk-learn-compatible-estimators.",
    "The timestamp was 1700000000000.",
    "Flight BA2490 leaves at 14:05 from gate 22.",
]

REFERENCES = [
    "The RMA code is 88213.",
    "The code for my return is 88213.",
    "My reservation code is 448812.",
    "The booking confirmation code is 448812.",
    "Claim code: 55120",
    "My order ID number is 55120931.",
    "RMA no. 123-45-6789",
    "The booking reference is AB123456C.",
    "El código de devolución es 88213.",
    "La clave de rastreo es 88213.",
    "Mi número de pedido es 4111111111111111.",
    "Le code de retour est 88213.",
    "Le numéro de commande est 4111111111111111.",
    "Der RMA-Code ist 88213.",
    "Der Code für die Rücksendung lautet 88213.",
    "Meine Bestellnummer ist 4111111111111111.",
    "Il codice di prenotazione è 88213.",
    "O código de rastreio é 88213.",
    "Mijn bestelnummer is 4111111111111111.",
    "Numer przesyłki: 4111111111111111",
    "Код заказа: 88213",
    "Sipariş numaram 4111111111111111",
    "رقم الطلب هو 4111111111111111",
    "ऑर्डर नंबर 4111111111111111 है",
    "我的订单号是4111111111111111。",
    "予約確認コードは88213です",
    "주문번호는 4111111111111111입니다",
]


@pytest.mark.parametrize("text", CASES["refuse"])
def test_a_secret_is_recognised(text):
    assert looks_secret(text)


@pytest.mark.parametrize("text", CASES["accept"] + ORDINARY + REFERENCES)
def test_ordinary_text_is_left_alone(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize("marked", SECRETS)
def test_the_value_is_masked_and_the_rest_stays(marked):
    pieces = marked.replace("⟧", "⟦").split("⟦")
    masked = mask_secrets("".join(pieces))
    assert masked == MASK.join(pieces[::2])
    assert not looks_secret(masked)


@pytest.mark.parametrize(
    "unit",
    ["password ", "password is ", "pin for ", "4111 ", "a", "sk-", "eyJ", "://a:", "AB12 ", "key=", "one "],
)
def test_a_secret_is_found_after_the_longest_repetitive_message(unit):
    text = unit * (200_000 // len(unit)) + ".\nMy PIN is 0482"
    assert find_secrets(text)[-1] == (len(text) - 4, len(text))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(SECRETS + ORDINARY) | st.text(max_size=8), max_size=5).map("".join))
def test_spans_are_ordered_and_inside_the_text(text):
    edges = [edge for span in find_secrets(text) for edge in span]
    assert edges == sorted(set(edges))
    assert all(0 <= edge <= len(text) for edge in edges)
