import pytest

from hostlatch.gate.replies import is_page_type, missing_page_headers

REFERRER = (b"referrer-policy", b"same-origin")
FRAMING = (b"content-security-policy", b"frame-ancestors 'self'")


@pytest.mark.parametrize(
    ("own", "added"),
    [
        ((b"x-note", b"frame-ancestors"), [REFERRER, FRAMING]),
        ((b"content-security-policy", b"img-src *"), [REFERRER, FRAMING]),
        ((b"Content-Security-Policy", b"FRAME-ANCESTORS 'none'"), [REFERRER]),
        ((b"X-Frame-Options", b"DENY"), [REFERRER]),
        ((b"Referrer-Policy", b"origin"), [FRAMING]),
    ],
)
def test_a_page_gets_the_protections_that_it_did_not_choose(own, added):
    assert missing_page_headers([own]) == added


def test_what_counts_as_a_page():
    types = [b"Text/HTML; charset=utf-8", b"application/xhtml+xml", b"text/plain", b""]
    assert list(map(is_page_type, types)) == [True, True, False, False]
