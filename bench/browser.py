"""What Chromium sends with a same-origin fetch."""

OTHER_COOKIES = (
    "_ga=GA1.1.1204412837.1767301122; theme=dark; csrftoken=Zk3v9QpL0aT7yXw2Rb5NcE8uHs1MdJ4f"
)


def fetch_headers(authority: str, cookie: str | None) -> dict[str, str]:
    return {
        "Host": authority,
        "Connection": "keep-alive",
        "sec-ch-ua-platform": '"Linux"',
        "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
        "Chrome/156.0.0.0 Safari/537.36",
        "sec-ch-ua": '"Chromium";v="156", "Not=A?Brand";v="24"',
        "sec-ch-ua-mobile": "?0",
        "Accept": "*/*",
        "Origin": f"http://{authority}",
        "Sec-Fetch-Site": "same-origin",
        "Sec-Fetch-Mode": "cors",
        "Sec-Fetch-Dest": "empty",
        "Referer": f"http://{authority}/",
        "Accept-Encoding": "gzip, deflate, br, zstd",
        "Accept-Language": "en-GB,en;q=0.9",
        "Cookie": f"{OTHER_COOKIES}; {cookie}" if cookie else OTHER_COOKIES,
    }
