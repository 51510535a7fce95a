"""Secrets that are known by what they are called: "my PIN is 0482", "hunter2 is the password"."""

import re
from collections.abc import Callable, Iterator

from fondly.text.patterns import any_of, finder
from fondly.text.words import STOP_WORDS
from fondly.values import Span

_PASSWORD = r"""pass[~-]?(?:word|phrase|code)s? passwd pwd? pword contrase[nñ]a mot~de~passe mdp passwort kennwort
    senha palavra-passe wachtwoord l[oö]senord(?:et)? has[lł]o [sş]ifre(?:m|si)? parola(?:m)? salasana(?:ni)?
    adgangskode passord(?:et)? kata~sandi mật~khẩu парол[ья] पासवर्ड كلمة~(?:المرور|السر)
    (?:seed|recovery|secret|backup|mnemonic)~(?:phrase|words?) security~(?:question~)?answer memorable~word
    (?:mother|mum|mom)['’]?s~maiden~name answer~to~(?:my|the|their)~security~question wi-?fi~(?:key|pass)"""
_UNSPACED_PASSWORD = "密码 密碼 口令 パスワード 비밀번호 비번"
_CODE = """pin(?:[~-]?(?:code|number|nummer))? otp totp 2fa mfa cvv2? cvc2? puk combination combo c[oó]digo codice
    codes? (?:zugangs|sicherheits|bestätigungs|tür)code geheimzahl clave код пин(?:-код)?"""
_UNSPACED_CODE = "验证码 驗證碼 暗証番号 認証コード 確認コード 인증번호"
_NUMBERED = any_of(
    """account acct a/c card routing passport licen[cs]e id identity identification insurance ni nhs medicare
    tax(?:~file)? personal transit sin"""
)
_NUMBER = rf"""{_NUMBERED}~?(?:number|num|no\.?|nr\.?|\#) (?:bank|checking|savings|current)~account sort~code iban
    (?:credit|debit|bank|id|identity)~card card visa mastercard amex passport ssn itin nino bsb routing acct
    social(?:~(?:security|insurance)(?:~(?:number|no\.?|\#))?)? national~(?:insurance|id) tax(?:payer)?~id
    driv(?:er['’]?s?|ing)~licen[cs]e aadhaa?r dni nie nif cpf curp pesel bsn personnummer codice~fiscale
    n[uú]mero~d[eio]~(?:cuenta|tarjeta|conta|cartão|conto|carta) cuenta~bancaria tarjeta pasaporte passaporte
    num[eé]ro~de~(?:compte|carte|sécurité~sociale|sécu) passeport passaporto steuer-?id
    (?:konto|karten|kreditkarten|ausweis|personalausweis|pass|reisepass|steuer|rekening)nummer паспорта?
    номер~(?:карты|сч[её]та) account"""
_UNSPACED_NUMBER = "身份证号?码? 护照号?码? 卡号 银行账[号户] 口座番号 マイナンバー 계좌번호 주민등록번호"
_KEY = """api[~_-]?key (?:secret|access|private|licen[cs]e|product|recovery)[~_-]?key key token secret bearer
    credentials? creds login pass authorization:~basic schlüssel llave cl[eé]~(?:d')?api clave~(?:de~)?api"""

_IS = any_of("is was are es era est c'est ist lautet war è é e är er to это है هي adalah là")
_FOR = any_of(
    "for to on at of from i we they de del para du pour für von zum zur di della per da do voor от для"
)
_QUALIFIER = rf"(?: {_FOR}(?: [^\s:=,;?!]{{0,30}}[^\s:=,;?!.]){{1,6}}?| (?:wi-?fi|again|here|now|today|api))?"
_STILL = any_of("now just still simply probably actually currently literally set~to changed~to always ahora")
_LINK = re.compile(
    rf"[\"'*`\]]{{0,2}}{_QUALIFIER}(?:(?:,? it)?(?: {_IS}|['’]s| (?:has been |was )?(?:changed|set|reset) to)"
    rf"(?: {_STILL})?(?:[ \t]?[:,]\s{{0,3}}|\s{{1,3}})|[ \t]{{0,3}}(?:=>|->|:=|[:=：]|[-–—] |\?(?: it['’]?s| it is)? )"
    r"\*{0,2}\s{0,3}|[^\W\da-z]{0,4}?(?:是|为|為|は|는|은)[:：]? ?)"
)
_GAP = re.compile(r"[ ,]{0,2}[(#]?")
_LOOSE_GAP = re.compile(r"(?: [^\W\d]{1,12}['’]?s?,?){1,4} ")
_BEFORE_LABEL = re.compile(
    r"(?<!\S)[\"'“]?(\d{3}[ -]\d{3}|[^\s\"'“”]{4,64})[\"'”]?,? (?:is|as|was|es|est|ist|that['’]?s) "
    r"(?:my|the|your|our|their|his|her|mi|tu|mon|votre|mein|dein|ihr)(?: [\w-]{1,20}){0,2} $",
    re.IGNORECASE,
)

_QUOTED = re.compile(r"[\"“'‘`«「]([^\"”'’`»」\n]{1,200})[\"”'’`»」]")
_TOKEN = re.compile(r"[!-~\xa1-\u052f]{1,512}")
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,23}")
_DIGITS = re.compile(
    r"(?:[A-Za-z]{1,5}-?|[A-Z]{1,4} )?\d[\dA-Za-z]{0,34}(?:[ ./-](?:\d[\dA-Z]{0,11}|[A-Z]+\b)){0,11}"
)
_SPELT_DIGIT = any_of("zero oh one two three four five six seven eight nine")
_SPELT = re.compile(rf"{_SPELT_DIGIT}(?:[ ,-]{{1,2}}{_SPELT_DIGIT}){{3,18}}\b", re.IGNORECASE)
_DATE = re.compile(r"(?:19|20)\d\d(?:[-/.]\d\d?){2}|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d+\.\d\d?(?:\.\d+)?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_UNIT = re.compile(
    r" ?(?:%|(?:char|digit|line|word|byte|bit|time|day|year|token|dollar|euro|pound|point|mile|usd|eur|gbp)\w*\b)"
)
_SOURCE_CODE = re.compile(
    r"[$<{%\[(*/~]\D*$|[$<{%]\{|[A-Za-z_][\w.]*[(\[]|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$|[A-Za-z]*(?:_[A-Za-z]+)+$"
    r"|https?:|\[secret\]|(?i:[a-z]*(?:password|pwd|token|key|secret|str|string)[a-z]*$|your\D*$|x+$|\W+$)"
    r"|(?i:1password|[a-z]*2fa|sha-?\d+|aes-?\d+|argon2\w*|pbkdf2|base64|md5|oauth2?|wpa[23]|utf-?8)$"
)
_DESCRIBING = finder(
    r"""\w{3,}(?:ed|ing|ly|able|less) wrong weak strong long short secure insecure safe unsafe correct incorrect
    right invalid valid good bad fine ok okay easy hard simple complex different new old empty blank null nil none
    true false undefined secret private hidden forgotten lost stolen reset written kept sent set gone known unknown
    optional mandatory important necessary sensitive case terrible awful rubbish great better best random unique
    always never still something somewhere pretty quite really way one use make keep get log login sign access
    change open work text varchar char bytes int bool any await yes sure please thanks sorry try enter click go
    maybe well must need similar identical enough due obsolete dead key muy no trop pas zu nicht sehr falsch sicher
    incorrect[ao] segur[ao] d[eé]bil faible fraca errada la el un una le der die das"""
)
_AFTERTHOUGHT = finder("yesterday today btw lol though anyway please thanks ok okay")
_OTHER_CODE = finder(
    """error status exit return response http fault zip postal post area country dial(?:l?ing)? promo(?:tion(?:al)?)?
    discount coupon voucher referral product item course module colou?r hex bar source dress airport tracking order
    booking billing tax swift diagnosis icd cpt python java sql my~old erreur errore erro ошибки fehler stop flight"""
)
_GUARDING = finder(
    """verification security access door gate alarm safe lock(?:er|box)? padlock garage entry log-?in sign-?in auth\\w*
    2fa sms one-time backup recovery unlock secret wi-?fi reset phone bank building keypad sort pin"""
)
_OTHER_KEY = finder(
    "primary foreign cache public sort partition idempotency object issue page next translation"
)


def _label(spaced: str, unspaced: str = "") -> re.Pattern[str]:
    # An underscore may come before a label, as in DB_PASSWORD.
    words = rf"(?<![^\W_]){any_of(spaced)}(?![^\W\d])"
    return re.compile(f"{words}|{any_of(unspaced)}" if unspaced else words)


_Value = Callable[[re.Match[str], str, int, bool], Span | None]
"""Given a label, the text, a place in it, and whether an "is" or a colon led there: the secret at that place."""


def labelled_secrets(text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "i").lower()  # The one letter whose lower case is longer.
    for labels, value_at in _KINDS if _MAY_HOLD_A_NUMBER.search(lowered) else _KINDS[:1]:
        covered = 0
        for label in labels.finditer(lowered):
            if label.start() >= covered and (span := _value_of(label, text, value_at)):
                covered = span[1]
                yield span


def _value_of(label: re.Match[str], text: str, value_at: _Value) -> Span | None:
    link = _LINK.match(label.string, label.end())
    if link and (span := value_at(label, text, link.end(), True)):
        return span
    gaps = (_GAP, _LOOSE_GAP) if value_at is _password or label[0] in ("pin", "otp") else (_GAP,)
    for gap in (pattern.match(text, label.end()) for pattern in gaps):
        if gap and (gap[0] or not label[0].isascii() or label[0].endswith(("#", "."))):
            span = value_at(label, text, gap.end(), False)
            if span and not _YEAR.fullmatch(text, *span):
                return span
    before = _BEFORE_LABEL.search(text, max(0, label.start() - 120), label.start())
    return value_at(label, text, before.start(1), False) if before else None


def _token(text: str, at: int) -> Span:
    """A quoted string's inside, or a run of characters less the punctuation that ends its sentence."""
    if quoted := _QUOTED.match(text, at):
        return quoted.span(1)
    match = _TOKEN.match(text, at)
    token = re.split(r"&\w+=|[\"'],", match[0])[0] if match else ""
    return at, at + len(token.rstrip(".,;:?)]}\"'*`"))


def _password(label: re.Match[str], text: str, at: int, linked: bool) -> Span | None:
    start, end = _token(text, at)
    value = text[start:end]
    if not value or _SOURCE_CODE.match(value) or _DATE.fullmatch(value) or _UNIT.match(text, end):
        return None
    if start > at:
        return (
            (start, end) if linked or (at - label.end() <= 1 and " " not in value) or _is_odd(value) else None
        )
    if value.isdigit() and (digits := _number(text, at, 4)):
        return digits
    if _is_odd(value):
        return start, end
    if not linked:
        return None
    return _spelt(text, at) or _plain_password(label, text, start, end)


def _is_odd(value: str) -> bool:
    """No word looks like this."""
    if re.fullmatch(r"\d+(?:st|nd|rd|th|[ap]m|-[a-z]+)|\d+[-:]\d\d?|\S+@\S+\.[a-z]+", value):
        return False
    return len(value) >= 4 and bool(re.search(r"\d|[@#$%^&*+].|.[@#$%^&*+]|!\w", value))


def _plain_password(label: re.Match[str], text: str, start: int, end: int) -> Span | None:
    """Tells "is swordfish" and "is plum river engine" from "is too short" and "is stored safely"."""
    asked = "?" in text[label.end() : start]
    if re.fullmatch(r"[^\W\d]+(?:-[^\W\d]+){2,}", text[start:end]):
        return start, end
    run = _PLAIN_WORDS.match(text, start)
    if not run or text[run.end() : run.end() + 1] in ("'", "’", "-"):
        return None
    words = run[0].split(" ")
    if len(words) >= 12 and sum(word in STOP_WORDS for word in words) <= 2:
        return run.span()
    kept = words[: next((n for n, word in enumerate(words) if word.lower() in STOP_WORDS), len(words))]
    if not kept or len(kept[0]) < 3 or (asked and len(words) > 1):
        return None
    described = sum(bool(_DESCRIBING.fullmatch(word)) for word in kept)
    if _DESCRIBING.fullmatch(kept[0]) and len(kept) - described < 3:
        return None
    # In "a password to protect files", the "to" introduces no value.
    if text.endswith(" to ", 0, start) and not re.search(
        r"chang|set|updat", label.string[max(0, label.start() - 40) : start]
    ):
        return None
    if len(kept) == 2 and _AFTERTHOUGHT.fullmatch(kept[1]):
        return start, end
    return start, max(end, start + len(" ".join(kept)))


def _spelt(text: str, at: int) -> Span | None:
    match = _SPELT.match(text, at)
    return match.span() if match else None


def _number(text: str, at: int, fewest_digits: int) -> Span | None:
    match = _DIGITS.match(text, at + (text[at : at + 1] in tuple("\"'“‘`#")))
    if not match or _DATE.fullmatch(match[0]) or _UNIT.match(text, match.end()):
        return _spelt(text, at)
    return match.span() if sum(map(str.isdigit, match[0])) >= fewest_digits else None


def _around(label: re.Match[str], at: int) -> str:
    """The two words before a label, and those between it and its value."""
    before = label.string[max(0, label.start() - 30) : label.start()].replace("_", " ").split()[-2:]
    return " ".join([*before, label.string[label.end() : at]])


def _code(label: re.Match[str], text: str, at: int, linked: bool) -> Span | None:
    around = _around(label, at)
    guarding = bool(_GUARDING.search(around))
    if re.fullmatch("codes?|c[oó]digo|codice|код|combination|combo", label[0]):
        spoken = linked and not re.search("[=\"']", around)
        if _OTHER_CODE.search(around) or not (guarding or spoken):
            return None
        if not guarding:
            span = _number(text, at, 4)
            return span if span and re.fullmatch(r"[\d -]{4,9}|\D+", text[slice(*span)]) else None
    start, end = _token(text, at)
    mixed = (guarding or label[0] == "clave") and linked and _is_odd(text[start:end])
    short = label[0].startswith("cv") or (guarding and linked)
    number = _number(text, at, 3 if short else 4)
    if mixed and not _SOURCE_CODE.match(text[start:end]) and (number is None or number[1] < end):
        return None if _UNIT.match(text, end) or _DATE.fullmatch(text, start, end) else (start, end)
    return number


def _identifying_number(label: re.Match[str], text: str, at: int, linked: bool) -> Span | None:
    vague = label[0] in ("account", "card", "visa", "social", "routing", "tarjeta")
    if re.search(r"\b(?:library|loyalty|graphics|order|phone)\b", _around(label, at)):
        return None
    return _number(text, at, 8 if vague else 5)


def _key(label: re.Match[str], text: str, at: int, linked: bool) -> Span | None:
    around = _around(label, at)
    if label[0] in ("login", "creds", "credentials") and (pair := _USER_AND_PASSWORD.match(text, at)):
        at = pair.end()
    start, end = _token(text, at)
    value = text[start:end]
    if " " in value or _SOURCE_CODE.match(value) or _OTHER_KEY.search(around):
        return None
    vague = label[0] in ("key", "token", "secret") and not re.search(
        r"api|access|auth|client|bot|jwt", around
    )
    mixed = _is_odd(value) and any(each.isalpha() for each in value)
    return (start, end) if mixed and len(value) >= (16 if vague else 6 if linked else 8) else None


_USER_AND_PASSWORD = re.compile(r"[\w.@+-]{1,64}(?: ?[/:] ?| and )")
_MAY_HOLD_A_NUMBER = re.compile(rf"\d|{_SPELT_DIGIT}[ ,-]+{_SPELT_DIGIT}")
_KINDS: list[tuple[re.Pattern[str], _Value]] = [
    (_label(_PASSWORD, _UNSPACED_PASSWORD), _password),
    (_label(_CODE, _UNSPACED_CODE), _code),
    (_label(_NUMBER, _UNSPACED_NUMBER), _identifying_number),
    (_label(_KEY), _key),
]
