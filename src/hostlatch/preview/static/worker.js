// Boots Python, then serves each request that the page sends on a MessagePort of its own.
// A dedicated worker hears only the page that created it.

// Messages that may be on their way to the page before the Host has to wait.
const WINDOW = 16;

const plainFetch = fetch;
// Browsers compile WebAssembly only if it is served as such, which not every static server does.
self.fetch = async (resource, options) => {
  const url = String(resource.url ?? resource);
  const response = await plainFetch(resource, options);
  if (!url.endsWith(".wasm")) return response;
  if (!response.ok) postMessage({ failed: `${url} answered HTTP ${response.status}` });
  return new Response(response.body, { headers: { "content-type": "application/wasm" } });
};
// Pyodide only warns when compiling fails, and then waits for ever.
const compile = WebAssembly.instantiateStreaming;
WebAssembly.instantiateStreaming = (...args) =>
  compile(...args).catch((error) => {
    postMessage({ failed: error.message });
    throw error;
  });

async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${response.url} answered HTTP ${response.status}`);
  return response.arrayBuffer();
}

async function loadPython({ pyodide, suffix }) {
  const indexURL = new URL(pyodide, import.meta.url).href;
  const [{ loadPyodide }, { default: createPyodideModule }] = await Promise.all([
    import(`${indexURL}pyodide${suffix}`),
    import(`${indexURL}pyodide.asm${suffix}`),
  ]);
  return loadPyodide({ indexURL, createPyodideModule });
}

async function boot(config) {
  postMessage({ progress: "Loading Python…" });
  const [python, code] = await Promise.all([loadPython(config), download("code.zip")]);
  postMessage({ progress: "Starting the Host…" });
  python.unpackArchive(code, "zip");
  const host = python.pyimport("hostlatch.preview.worker").Worker(config.target ?? undefined);
  await host.start();
  return host;
}

class Peer {
  #port;
  #inbox = [];
  #credit = WINDOW;
  #closed = false;
  #waiting = [];

  constructor(port) {
    this.#port = port;
    port.onmessage = ({ data }) => {
      if (data.credit) this.#credit += data.credit;
      else this.#inbox.push(data);
      if (data.type?.endsWith(".disconnect")) this.#closed = true;
      for (const wake of this.#waiting.splice(0)) wake();
    };
  }

  #change() {
    return new Promise((wake) => this.#waiting.push(wake));
  }

  async closed() {
    while (!this.#closed) await this.#change();
  }

  async receive() {
    while (!this.#inbox.length) await this.#change();
    return this.#inbox.shift();
  }

  async send(json, bytes) {
    const message = { ...JSON.parse(json), body: bytes?.toJs() };
    while (!this.#credit && !this.#closed) await this.#change();
    if (this.#closed) return false;
    this.#credit -= 1;
    this.#port.postMessage(message);
    return true;
  }
}

async function serve(host, request, port) {
  const peer = new Peer(port);
  try {
    await host.serve(JSON.stringify(request), peer);
  } finally {
    port.postMessage({ type: "done" });
    port.close();
  }
}

onmessage = async ({ data: config }) => {
  try {
    const host = await boot(config);
    onmessage = ({ data, ports }) => serve(host, data, ports[0]);
    postMessage({ ready: true });
  } catch (error) {
    console.error(error);
    postMessage({ failed: String(error.message ?? error).trim().split("\n").at(-1) });
  }
};
