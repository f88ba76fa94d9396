// The browser's side of a hostlatch Host. The login cookie travels by itself.

const MAX_UNREAD_CHARACTERS = 64 * 1024 * 1024;
const RETRY_MS = 1000;

/**
 * `code` is the Host's, or one of: "unauthorized", "forbidden", "not-found", "http",
 * "disconnected", "overflow".
 */
export class RemoteError extends Error {
  constructor({ code, message, details = {} }) {
    super(message);
    this.name = "RemoteError";
    this.code = code;
    this.details = details;
  }
}

const disconnected = () =>
  new RemoteError({ code: "disconnected", message: "The Host cannot be reached." });
const signedOut = () => new RemoteError({ code: "unauthorized", message: "The login has ended." });
const apiUrl = (path) => new URL(`api/${path}`, import.meta.url);

let lastId = 0;

async function refusal(response) {
  if (response.status === 401) return signedOut();
  const code = { 403: "forbidden", 404: "not-found" }[response.status] ?? "http";
  return new RemoteError({ code, message: await response.text() });
}

/** Calls a Remote method, and resolves to its value. */
export async function call(endpoint, args = {}, { signal } = {}) {
  const rpcId = String(++lastId);
  const body = JSON.stringify({ type: "client-request", rpcId, method: endpoint, payload: { args } });
  const headers = { "content-type": "application/json" };
  let result;
  try {
    const response = await fetch(apiUrl(endpoint), { method: "POST", headers, body, signal });
    if (!response.ok) throw await refusal(response);
    ({ result } = await response.json());
  } catch (error) {
    throw error instanceof TypeError ? disconnected() : error;
  }
  if (!result.ok) throw new RemoteError(result.error);
  return result.value;
}

/** All of a page's streams share one WebSocket. */
class Mux {
  static #current = null;
  #readers = new Map();
  #unsent = [];
  #socket;

  static get() {
    return (Mux.#current ??= new Mux());
  }

  constructor() {
    let opened;
    this.opened = new Promise((resolve) => (opened = resolve));
    this.#socket = new WebSocket(apiUrl("remote.mux").href.replace(/^http/, "ws"));
    this.#socket.onopen = () => {
      for (const text of this.#unsent) this.#socket.send(text);
      this.#unsent = null;
      opened();
    };
    this.#socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      const reader = this.#readers.get(frame.streamId);
      if (frame.type !== "item") this.#readers.delete(frame.streamId);
      reader?.(frame, data.length);
    };
    this.#socket.onclose = async (event) => {
      Mux.#current = null;
      const error = await this.#explain(event);
      for (const reader of this.#readers.values()) reader({ type: "error", error }, 0);
    };
  }

  open(endpoint, args, reader) {
    const streamId = String(++lastId);
    this.#send({ type: "open", streamId, endpoint, payload: { args } });
    this.#readers.set(streamId, reader);
    return {
      send: (value) => this.#readers.has(streamId) && this.#send({ type: "item", streamId, value }),
      cancel: () => this.#readers.delete(streamId) && this.#send({ type: "cancel", streamId }),
    };
  }

  #send(frame) {
    const text = JSON.stringify(frame);
    if (this.#unsent) this.#unsent.push(text);
    else if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(text);
  }

  async #explain({ code, reason }) {
    if (reason === "unauthorized") return signedOut();
    if (code === 1008 || code === 1009) return { code: "disconnected", message: reason, details: { refused: true } };
    if (!this.#unsent) return disconnected();
    // Browsers hide the status of a refused handshake, so ask again over HTTP.
    const response = await fetch(apiUrl("remote.mux")).catch(() => null);
    return [401, 403].includes(response?.status) ? refusal(response) : disconnected();
  }
}

/** Opens a Remote stream. Leaving the loop, or aborting `signal`, cancels it. */
export function stream(endpoint, args = {}, { signal } = {}) {
  let unread = [];
  let position = 0;
  let unreadCharacters = 0;
  let last = null;
  const waiting = [];
  const wake = () => waiting.splice(0).forEach((resolve) => resolve());

  function finish(frame) {
    last ??= frame;
    cancel();
    signal?.removeEventListener("abort", abandon);
    wake();
  }

  function abandon() {
    [unread, position, last] = [[], 0, null];
    finish({ type: "end" });
  }

  const { send, cancel } = Mux.get().open(endpoint, args, (frame, size) => {
    if (frame.type !== "item") return finish(frame);
    unread.push({ value: frame.value, size });
    unreadCharacters += size;
    // A browser cannot pause a WebSocket, so a reader that falls behind has to be cut off.
    if (unreadCharacters > MAX_UNREAD_CHARACTERS) {
      finish({ type: "error", error: { code: "overflow", message: "The stream was not read." } });
    }
    wake();
  });
  if (signal?.aborted) abandon();
  else signal?.addEventListener("abort", abandon);

  return {
    send, // Only for a stream that listens, which is `session/attach`.
    [Symbol.asyncIterator]() {
      return this;
    },
    async next() {
      while (position === unread.length && !last) {
        await new Promise((resolve) => waiting.push(resolve));
      }
      if (position < unread.length) {
        const { value, size } = unread[position++];
        unreadCharacters -= size;
        if (position * 2 >= unread.length) [unread, position] = [unread.slice(position), 0];
        return { value, done: false };
      }
      const { error } = last;
      last = { type: "end" };
      if (error) throw new RemoteError(error);
      return { value: undefined, done: true };
    },
    async return() {
      abandon();
      return { value: undefined, done: true };
    },
  };
}

/**
 * Like `stream`, but it opens the stream again whenever the Host comes back. `args` may be a
 * function, to say each time where to resume. `onConnection` hears true and false.
 */
export async function* follow(endpoint, args = {}, { signal, onConnection = () => {} } = {}) {
  while (!signal?.aborted) {
    try {
      const items = stream(endpoint, typeof args === "function" ? args() : args, { signal });
      Mux.get().opened.then(() => onConnection(true));
      return yield* items;
    } catch (error) {
      // What the Host refused, it would refuse again.
      if (error.code !== "disconnected" || error.details.refused) throw error;
      onConnection(false);
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
