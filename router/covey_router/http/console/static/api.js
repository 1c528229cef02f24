// The REST API. The key goes in a header, so files and event streams are fetched rather than linked.

import { h } from "./dom.js";

export const key = {
  get: () => sessionStorage.getItem("covey-key"),
  set: (value) => (value ? sessionStorage.setItem("covey-key", value) : sessionStorage.removeItem("covey-key")),
};

async function send(path, { json, headers = {}, ...options } = {}) {
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  if (json) Object.assign(options, { body: JSON.stringify(json) }), (headers["Content-Type"] = "application/json");
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const told = await response.json().catch(() => ({}));
  throw Object.assign(new Error(told.error?.message ?? `The fleet answered ${response.status}.`), { status: response.status });
}

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return (await send(`${path}?${new URLSearchParams(given)}`)).json();
}

export const post = async (path, json) => (await send(path, { method: "POST", json })).json();
export const upload = async (path, body) => (await send(path, { method: "POST", body })).json();
export const remove = (path) => send(path, { method: "DELETE" });
export const blobUrl = async (path) => URL.createObjectURL(await (await send(path)).blob());

export async function download(path, name) {
  h("a", { href: await blobUrl(path), download: name }).click();
}

export function picture(tag, path, alt) {
  const image = h(tag, { alt });
  blobUrl(path).then((url) => (image.src = url), () => image.replaceWith(h("p.muted", "The picture could not be fetched.")));
  return image;
}

/** A task's events until it has finished. A broken connection is picked up where it broke. */
export async function* events(id) {
  let seen = 0;
  for (;;) {
    try {
      const response = await send(`/v1/tasks/${id}/events`, { headers: { "Last-Event-ID": seen } });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let read, rest = ""; !(read = await reader.read()).done; ) {
        const lines = (rest + read.value).split("\n");
        rest = lines.pop();
        for (const event of lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)))) {
          seen = event.seq || seen;
          yield event;
          if (event.type === "finished") return;
        }
      }
    } catch (error) {
      if (error.status < 500) throw error;
    }
    yield { type: "reset" };
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
