// Publishing through `POST /v1/events`.

import { setTimeout as sleep } from "node:timers/promises";

import { toRow, type Event } from "./event.js";
import { isObject, JsonText, stringify } from "./json.js";

export interface PublishOptions {
  /** The stack's output `ApiUrl`. The default is the variable `ULAK_URL`. */
  url?: string;
  /** A key with the role `publisher` or more. The default is the variable `ULAK_API_KEY`. */
  apiKey?: string;
  /** The most tries for an event that gets a 5xx, a 429 or no response, including the first. The default is 5. */
  attempts?: number;
  /** How long to wait for each reply. The default is 30. */
  timeoutSeconds?: number;
}

/** What became of one event. */
export interface Result {
  id: string;
  /** An `unknown` event may or may not be stored. Publish it again, and it is still sent once. */
  outcome: "accepted" | "refused" | "unknown";
  /** The HTTP status, if there was a reply. */
  status?: number | undefined;
  /** The API's error code, such as `id_reused`. */
  code?: string | undefined;
  detail?: string | undefined;
}

/** Not every event was accepted. `results` has one entry for each event, in their order. */
export class PublishError extends Error {
  override name = "PublishError";

  constructor(readonly results: Result[]) {
    const failed = results.filter((result) => result.outcome !== "accepted");
    const first = failed[0]!;
    const count = `${failed.length} of ${results.length} events were not accepted`;
    super(`${count}. The first is ${first.id} (${first.outcome}): ${reasonOf(first)}`);
  }
}

export const MAX_EVENTS = 100;
const MAX_REQUEST_BYTES = 1024 * 1024;
const MAX_WAIT_MS = 10_000;

/**
 * Publishes any number of events, in order, and resolves once Ulak has stored them all.
 *
 * A `subject` needs no `sequence` here, since the API can number it.
 *
 * @throws {InvalidEvent} An event breaks a rule, and none was sent.
 * @throws {PublishError} Some events were refused, or are not known to be stored. The others are published.
 */
export async function publish(events: Event | Iterable<Event>, options: PublishOptions = {}): Promise<Result[]> {
  const publisher = new Publisher(options);
  const results = await publisher.send(Array.from(Symbol.iterator in events ? events : [events], encode));
  if (results.some((result) => result.outcome !== "accepted")) throw new PublishError(results);
  return results;
}

export function reasonOf(result: Result): string {
  return [result.code ?? result.status, result.detail].filter(Boolean).join(": ");
}

/** An event as the API takes it, and what is known of it so far. */
export class Outgoing {
  result: Result;

  constructor(
    readonly id: string,
    readonly json: string,
  ) {
    this.result = { id, outcome: "unknown", detail: "not sent, because an earlier event could not be" };
  }
}

function encode(event: Event): Outgoing {
  const row = toRow(event, { needsSequence: false });
  const variants = row.variants && new JsonText(String(row.variants));
  return new Outgoing(event.id, stringify({ ...row, data: new JsonText(String(row.data)), variants }));
}

export class Publisher {
  readonly #url: string;
  readonly #apiKey: string;
  readonly #attempts: number;
  readonly #timeoutMs: number;

  constructor(options: PublishOptions) {
    const url = (options.url ?? process.env.ULAK_URL ?? "").trim();
    this.#url = `${url.replace(/\/+$/, "")}/v1/events`;
    this.#apiKey = (options.apiKey ?? process.env.ULAK_API_KEY ?? "").trim();
    this.#attempts = options.attempts ?? 5;
    this.#timeoutMs = Math.ceil((options.timeoutSeconds ?? 30) * 1000);
    if (!/^https?:\/\/\S+$/i.test(url)) {
      throw new TypeError("pass url or set ULAK_URL, to an address that starts with https://");
    }
    // The HTTP client would quote a malformed key in its error.
    if (!/^[!-~]+$/.test(this.#apiKey)) {
      throw new TypeError("pass apiKey or set ULAK_API_KEY, to a key with no spaces or line breaks in it");
    }
    if (!(this.#attempts >= 1)) throw new TypeError("attempts must be at least 1");
  }

  async send(events: Outgoing[]): Promise<Result[]> {
    for (const batch of batches(events)) {
      await this.#settle(batch);
      // Going on would let a subject's later events overtake this one.
      if (batch.some(isUnknown)) break;
    }
    return events.map((event) => event.result);
  }

  async #settle(batch: Outgoing[]): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const askedWaitMs = await this.#post(batch.filter(isUnknown));
      if (!batch.some(isUnknown) || askedWaitMs === null || attempt >= this.#attempts) return;
      const backoffMs = 100 * 2 ** attempt * (0.5 + Math.random() / 2);
      await sleep(Math.min(Math.max(backoffMs, askedWaitMs), MAX_WAIT_MS));
    }
  }

  /** Notes each event's result. Gives the least wait before another try, or `null` if a try would not help. */
  async #post(batch: Outgoing[]): Promise<number | null> {
    const noteForAll = (result: Omit<Result, "id">) => {
      for (const event of batch) event.result = { id: event.id, ...result };
    };
    const body = bodyOf(batch);
    if (Buffer.byteLength(body) > MAX_REQUEST_BYTES) {
      noteForAll({ outcome: "refused", code: "body_too_large", detail: "is over the API's limit of 1 MiB" });
      return null;
    }
    let reply: Reply;
    try {
      reply = await this.#request(body);
    } catch (error) {
      noteForAll({ outcome: "unknown", detail: `no response: ${(error as Error).cause ?? error}` });
      return 0;
    }

    const { status, answer, askedWaitMs } = reply;
    const { results } = answer;
    if (status === 200 && answersEach(results, batch)) {
      for (const [index, event] of batch.entries()) event.result = resultOf(event.id, results[index]!);
      return askedWaitMs;
    }
    if ([413, 422].includes(status) && answer.code) {
      // One event can spoil a whole request, as data that is nested too deeply does. It must fail alone.
      for (const event of batch) {
        if (batch.length === 1) event.result = resultOf(event.id, { ...answer, status });
        else await this.#settle([event]);
        if (isUnknown(event)) break;
      }
      return null;
    }

    // A wrong key or address is no fault of the events, so they are not refused.
    const detail = answer.detail ?? "the response is not from Ulak's batch route";
    noteForAll({ outcome: "unknown", status, code: answer.code, detail });
    return mayPass(status) ? askedWaitMs : null;
  }

  async #request(body: string): Promise<Reply> {
    const response = await fetch(this.#url, {
      method: "POST",
      headers: { authorization: `Bearer ${this.#apiKey}`, "content-type": "application/json" },
      body,
      redirect: "manual",
      signal: AbortSignal.timeout(this.#timeoutMs),
    });
    const answer = objectIn(await response.text());
    return { status: response.status, answer, askedWaitMs: Number(response.headers.get("retry-after")) * 1000 || 0 };
  }
}

interface Reply {
  status: number;
  answer: { results?: unknown; code?: string; detail?: string };
  askedWaitMs: number;
}

interface Entry {
  status: number;
  code?: string;
  detail?: string;
}

function bodyOf(batch: Outgoing[]): string {
  return `{"events":[${batch.map((event) => event.json).join(",")}]}`;
}

function* batches(events: Outgoing[]): Generator<Outgoing[]> {
  const frameBytes = bodyOf([]).length;
  let batch: Outgoing[] = [];
  let size = frameBytes;
  for (const event of events) {
    const bytes = Buffer.byteLength(event.json) + ",".length;
    if (batch.length === MAX_EVENTS || (batch.length > 0 && size + bytes > MAX_REQUEST_BYTES)) {
      yield batch;
      batch = [];
      size = frameBytes;
    }
    batch.push(event);
    size += bytes;
  }
  if (batch.length > 0) yield batch;
}

function isUnknown(event: Outgoing): boolean {
  return event.result.outcome === "unknown";
}

function objectIn(text: string): Reply["answer"] {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

function answersEach(results: unknown, batch: Outgoing[]): results is Entry[] {
  if (!Array.isArray(results) || results.length !== batch.length) return false;
  return results.every((entry) => isObject(entry) && typeof entry.status === "number");
}

function mayPass(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

function resultOf(id: string, { status, code, detail }: Entry): Result {
  if (status === 202) return { id, outcome: "accepted", status };
  return { id, outcome: status >= 400 && !mayPass(status) ? "refused" : "unknown", status, code, detail };
}
