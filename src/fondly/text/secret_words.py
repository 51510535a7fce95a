"""What secrets are called, and the words that show that no secret follows. Labels are in lower case."""

from fondly.text.patterns import any_of, finder

PASSWORD = r"""pass[~-]?(?:word|phrase|code)s?(?!s?~(?:manager|reset|field|polic|hash))
    passwd pwd? pword contrase[nñ]a mot~de~passe mdp passwort kennwort
    senha palavra-passe wachtwoord l[oö]senord(?:et)? has[lł]o [sş]ifre(?:m|si)? parola(?:m)? salasana(?:ni)?
    adgangskode passord(?:et)? kata~sandi mật~khẩu парол[ья] पासवर्ड كلمة~(?:المرور|السر)
    (?:seed|recovery|secret|backup|mnemonic)~(?:phrase|words?) security~(?:question~)?answer memorable~word
    (?:mother|mum|mom)['’]?s~maiden~name answer~to~(?:my|the|their)~security~question wi-?fi~(?:key|pass)"""
UNSPACED_PASSWORD = "密码 密碼 口令 パスワード 비밀번호 비번"
CODE = """pin(?:[~-]?(?:code|number|nummer))? otp totp 2fa mfa cvv2? cvc2? puk combination combo c[oó]digo
    codice code~secret codes? (?:zugangs|sicherheits|bestätigungs|tür)code geheimzahl clave
    (?:unlock|open)s?(?:~\\w+){0,3}~with код пин(?:-код)?"""
UNSPACED_CODE = "pin[码碼] pin(?=[はが是]) ｐｉｎ 验证码 驗證碼 暗証番号 認証コード 確認コード 인증번호"
_NUMBERED = any_of(
    """account acct a/c card routing passport licen[cs]e id identity identification insurance ni nhs medicare
    tax(?:~file)? personal transit sin"""
)
NUMBER = rf"""{_NUMBERED}~?(?:number|num|no\.?|nr\.?|\#) (?:bank|checking|savings|current)~account sort~code
    iban (?:credit|debit|bank|id|identity)~card card visa mastercard amex passport ssn itin ein nino sin pan
    bsb routing acct social(?:~(?:security|insurance)(?:~(?:number|no\.?|\#))?)? national~(?:insurance|id)
    tax(?:payer)?~id driv(?:er['’]?s?|ing)~licen[cs]e aadhaa?r dni nie nif cpf curp pesel bsn personnummer
    codice~fiscale n[uú]mero~d[eio]~(?:cuenta|tarjeta|conta|cartão|conto|carta) cuenta~bancaria tarjeta
    pasaporte passaporte num[eé]ro~de~(?:compte|carte|sécurité~sociale|sécu) passeport passaporto steuer-?id
    (?:konto|karten|kreditkarten|ausweis|personalausweis|pass|reisepass|steuer|rekening)nummer паспорта?
    номер~(?:карты|сч[её]та) account"""
UNSPACED_NUMBER = "身份证号?码? 护照号?码? 卡号 银行账[号户] 口座番号 マイナンバー 계좌번호 주민등록번호"
KEY = """api[~_-]?key (?:secret|access|private|licen[cs]e|product|recovery)[~_-]?key key token secret bearer
    credentials? creds login pass authorization:~basic schlüssel llave cl[eé]~(?:d')?api clave~(?:de~)?api"""

DESCRIBING = finder(
    r"""(?-i:[a-z]{3,}(?:ed|ing|able|less|ally|ely|tly|bly|rly)) wrong weak strong long short secure insecure
    safe unsafe correct incorrect right invalid valid good bad fine ok okay easy hard simple complex different
    new old empty blank null nil none true false undefined secret private hidden forgotten lost stolen reset
    written kept sent set gone known unknown optional mandatory important necessary sensitive case terrible
    awful rubbish great better best random unique always never still something somewhere pretty quite really
    way one use make keep get log login sign access change open work text varchar char bytes int bool any
    await yes sure please thanks sorry try enter click go maybe well must need similar identical enough due
    obsolete dead key muy no trop pas zu nicht sehr falsch sicher incorrect[ao] segur[ao] d[eé]bil faible
    fraca errada la el un una le der die das"""
)
AFTERTHOUGHT = finder("yesterday today btw lol though anyway please thanks ok okay")
OTHER_CODE = finder(
    """error status exit return response http fault zip postal post area country dial(?:l?ing)?
    promo(?:tion(?:al)?)? discount coupon voucher referral product item course module colou?r hex bar source
    dress airport tracking order booking billing tax swift diagnosis icd cpt python java sql my~old erreur
    errore erro ошибки fehler stop flight"""
)
GUARDING = finder(
    """verification security access door gate alarm safe lock(?:er|box)? padlock garage entry log-?in sign-?in
    auth\\w* 2fa sms one-time backup recovery unlock secret wi-?fi reset phone bank building keypad sort
    pin"""
)
OTHER_KEY = finder(
    "primary foreign cache public sort partition idempotency object issue page next translation"
)
