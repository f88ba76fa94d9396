// The page's end of the tunnel. It takes over fetch and WebSocket for the Host's own paths,
// so that the page's code needs no change. It listens to no other window.

(() => {
  const script = document.currentScript;
  const config = JSON.parse(script.dataset.config);
  const site = new URL("..", script.src);
  const NO_BODY = [204, 205, 304];
  document.documentElement.dataset.preview = "";

  const notice = document.createElement("div");
  notice.id = "hostlatch-progress";
  notice.role = "status";
  notice.style.cssText =
    "position:fixed;z-index:2147483647;inset:40% 0 auto;width:fit-content;max-width:80%;margin:auto;" +
    "padding:14px 22px;border-radius:10px;background:#0f766e;color:#fff;font:15px/1.5 system-ui;overflow-wrap:anywhere";
  notice.textContent = "Loading Python…";
  document.documentElement.append(notice);

  const started = new Promise((resolve, reject) => {
    if (site.protocol === "file:") throw new Error("it must be served over HTTP, not opened as a file");
    const worker = new Worker(new URL("worker.js", script.src), { type: "module" });
    worker.onerror = (event) => reject(new Error(event.message ?? "its worker did not load"));
    worker.onmessage = ({ data }) => {
      if (data.ready) resolve(worker);
      else if (data.failed) reject(new Error(data.failed));
      else if (notice.role === "status") notice.textContent = data.progress;
    };
    worker.postMessage(config);
  });
  started.then(
    () => {
      notice.id = "hostlatch-reminder";
      notice.role = "note";
      notice.style.cssText += ";inset:auto 0 10px;padding:4px 12px;font-size:13px;opacity:.92;pointer-events:none";
      notice.textContent = "This preview runs in your browser. A reload discards your changes.";
    },
    (error) => {
      notice.role = "alert";
      notice.style.background = "#b42318";
      notice.textContent = `The preview cannot start: ${error.message}`;
    },
  );

  /** Returns the path as the Host sees it, or null if the URL is none of the Host's. */
  function hostPath(url) {
    if (url.host !== site.host) return null;
    const inSite = url.pathname.startsWith(site.pathname);
    const path = inSite ? url.pathname.slice(site.pathname.length - 1) : url.pathname;
    return config.prefixes.includes(path.split("/")[1]) ? path : null;
  }

  /** Messages that are posted to the returned port wait until the worker is there. */
  function connect(url, { socket = false, method = "GET", headers = new Headers() }, onmessage) {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => {
      if (data.type === "done") port1.close();
      onmessage(data);
    };
    if (!headers.has("host")) headers.set("host", site.host);
    const request = { socket, method, path: hostPath(url), query: url.search.slice(1), headers: [...headers] };
    started.then((worker) => worker.postMessage(request, [port2]), () => onmessage({ type: "done" }));
    return port1;
  }

  async function tunnelledFetch(request, options) {
    // A Request drops Cookie and Host. Here they are ordinary headers, for the gate to judge.
    const headers = new Headers(request.headers);
    for (const [name, value] of new Headers(options?.headers)) headers.set(name, value);
    const body = new Uint8Array(await request.arrayBuffer());
    request.signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      let controller;
      let owed = 0;
      let over = false;
      function fail(error) {
        if (over) return;
        over = true;
        port.postMessage({ type: "http.disconnect" });
        reject(error);
        controller.error(error);
      }
      function repay() {
        if (owed && controller.desiredSize > 0) port.postMessage({ credit: owed });
        if (controller.desiredSize > 0) owed = 0;
      }
      const content = new ReadableStream({ start: (given) => (controller = given), pull: repay, cancel: fail });
      const port = connect(new URL(request.url), { method: request.method, headers }, (message) => {
        if (over) return;
        if (message.type === "done") return fail(new TypeError("The Host's response broke off."));
        owed += 1;
        if (message.status) {
          const bodiless = NO_BODY.includes(message.status) || request.method === "HEAD";
          resolve(new Response(bodiless ? null : content, message));
          return;
        }
        if (message.body?.length) controller.enqueue(message.body);
        over = !message.more_body;
        if (over) controller.close();
        else repay();
      });
      port.postMessage({ type: "http.request", body });
      request.signal.addEventListener("abort", () => fail(request.signal.reason));
    });
  }

  class TunnelledSocket extends EventTarget {
    readyState = WebSocket.CONNECTING;
    #port;

    constructor(url) {
      super();
      this.url = url.href;
      this.#port = connect(url, { socket: true }, (message) => {
        if (this.readyState === WebSocket.CLOSED) return;
        if (message.type === "websocket.accept") {
          this.readyState = WebSocket.OPEN;
          this.#emit(new Event("open"));
        } else if (message.type === "websocket.send") {
          this.#emit(new MessageEvent("message", { data: message.text }));
        } else {
          this.close(message.code ?? 1006, message.reason);
        }
        this.#port.postMessage({ credit: 1 });
      });
      this.#port.postMessage({ type: "websocket.connect" });
    }

    send(data) {
      this.#port.postMessage({ type: "websocket.receive", ...(typeof data === "string" && { text: data }) });
    }

    close(code = 1000, reason = "") {
      if (this.readyState === WebSocket.CLOSED) return;
      this.readyState = WebSocket.CLOSED;
      this.#port.postMessage({ type: "websocket.disconnect", code });
      setTimeout(() => this.#emit(new CloseEvent("close", { code, reason })));
    }

    #emit(event) {
      this.dispatchEvent(event);
      this[`on${event.type}`]?.(event);
    }
  }

  const networkFetch = fetch;
  window.fetch = async (resource, options) => {
    const ours = hostPath(new URL(resource.url ?? resource, document.baseURI));
    return ours ? tunnelledFetch(new Request(resource, options), options) : networkFetch(resource, options);
  };
  window.WebSocket = new Proxy(WebSocket, {
    construct(NetworkSocket, args) {
      const url = new URL(args[0], document.baseURI);
      return hostPath(url) ? new TunnelledSocket(url) : new NetworkSocket(...args);
    },
  });
})();
