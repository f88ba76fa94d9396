import pytest

from hostlatch.gate.grant import PUBLIC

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
    assert list(PUBLIC.added_headers([own, (b"Content-Type", b"text/html")])) == added


def test_what_counts_as_a_page():
    types = [b"Text/HTML; charset=utf-8", b"application/xhtml+xml", b"text/plain", b""]
    added = [PUBLIC.added_headers([(b"content-type", each)]) for each in types]
    assert added == [(REFERRER, FRAMING), (REFERRER, FRAMING), (), ()]
    assert PUBLIC.added_headers([(b"x-type", b"text/html")]) == ()
