import os

import hostlatch

port = int(os.environ["PORT"])
accesslog = "-"
threads = 4
graceful_timeout = 1
gate = hostlatch.Gate("own", home=os.environ["APP_HOME"])

if os.environ.get("ADDRESS") == "::1":  # `announce` is for servers on 127.0.0.1.
    bind = f"[::1]:{port}"
    print(f"http://{bind}/?token={gate.token}", flush=True)
    gate.hand_over(port)
else:
    bind = f"127.0.0.1:{port}"
    hostlatch.announce(gate, port, open_browser=False)
