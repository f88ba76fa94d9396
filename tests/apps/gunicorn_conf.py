import os

import hostlatch

port = int(os.environ["PORT"])
bind = f"127.0.0.1:{port}"
accesslog = "-"
threads = 4
graceful_timeout = 1

hostlatch.announce(hostlatch.Gate("own", home=os.environ["APP_HOME"]), port, open_browser=False)
