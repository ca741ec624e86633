"""Whisper's language tokens and their ISO 639-3 codes."""

# Each token, then its codes: the individual language first, where a macrolanguage has a usual one.
_TABLE = """
af afr; am amh; ar arb ara; as asm; az azj aze; ba bak; be bel; bg bul; bn ben; bo bod; br bre; bs bos;
ca cat; cs ces; cy cym; da dan; de deu; el ell; en eng; es spa; et ekk est; eu eus; fa pes fas; fi fin;
fo fao; fr fra; gl glg; gu guj; ha hau; haw haw; he heb; hi hin; hr hrv; ht hat; hu hun; hy hye; id ind;
is isl; it ita; ja jpn; jw jav; ka kat; kk kaz; km khm; kn kan; ko kor; la lat; lb ltz; ln lin; lo lao;
lt lit; lv lvs lav; mg plt mlg; mi mri; mk mkd; ml mal; mn khk mon; mr mar; ms zsm msa zlm; mt mlt;
my mya; ne npi nep; nl nld; nn nno; no nob nor; oc oci; pa pan; pl pol; ps pbu pus; pt por; ro ron;
ru rus; sa san; sd snd; si sin; sk slk; sl slv; sn sna; so som; sq als sqi; sr srp; su sun; sv swe;
sw swh swa; ta tam; te tel; tg tgk; th tha; tk tuk; tl tgl fil; tr tur; tt tat; uk ukr; ur urd;
uz uzn uzb; vi vie; yi ydd yid; yo yor; zh cmn zho; yue yue
"""
CODES_OF_TOKEN = {token: codes for token, *codes in map(str.split, _TABLE.split(";"))}
# Only large-v3 and later have the Cantonese token; earlier models learned Cantonese under `zh`.
_TOKEN_OF_CODE = {code: token for token, codes in CODES_OF_TOKEN.items() for code in codes} | {"yue": "zh"}

# Swahili is spelled much as it sounds, in plain Latin letters, like most recent orthographies.
STAND_IN_TOKEN = "sw"


def token_for(code: str) -> str:
    """The language's own token or, where Whisper lacks one, the stand-in."""
    return _TOKEN_OF_CODE.get(code, STAND_IN_TOKEN)
