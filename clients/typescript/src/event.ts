// An event to publish, and the stack's rules for one. `clients/cases/outbox.json` holds the two together.

import { kindOf, stringify } from "./json.js";

/** One event for a customer. The fields are those of an outbox row, and are spelled as there. */
export interface Event {
  /** Your name for the customer, or `*` for all. */
  tenant: string;
  /** Published once per tenant. Derive it from what happened, and code that runs twice sends once. */
  id: string;
  /** `resource.action`, such as `order.shipped`. */
  type: string;
  /** Up to 256 KiB as JSON. A `JsonText` is sent byte for byte. */
  data: unknown;
  version?: number | undefined;
  occurred_at?: Date | string | undefined;
  /** The resource that `sequence` counts for, such as an order number. */
  subject?: string | undefined;
  /** Your own counter for the subject, such as its row's version. */
  sequence?: number | undefined;
  webhook_url?: string | undefined;
  channels?: readonly string[] | undefined;
  tags?: readonly string[] | undefined;
  /** Up to 30 days ahead. */
  deliver_at?: Date | string | undefined;
  /** The data in other versions, by version. */
  variants?: Readonly<Record<number, unknown>> | undefined;
  /** The W3C trace context that the event joins, such as a message's. A malformed one is ignored. */
  traceparent?: string | null | undefined;
}

/** An event breaks a rule, so nothing was written. */
export class InvalidEvent extends Error {
  override name = "InvalidEvent";

  constructor(
    readonly field: string,
    readonly reason: string,
  ) {
    super(`${field}: ${reason}`);
  }
}

export type Row = Record<string, string | number | string[]>;

export const FIELDS = [
  "tenant",
  "id",
  "type",
  "data",
  "version",
  "occurred_at",
  "subject",
  "sequence",
  "webhook_url",
  "channels",
  "tags",
  "deliver_at",
  "variants",
  "traceparent",
] as const satisfies (keyof Event)[];

const MAX_DATA_BYTES = 256 * 1024;
const MAX_VERSION = 2 ** 32 - 1;
const MINUTE_MS = 60_000;
const MAX_DELAY_MS = 30 * 24 * 60 * MINUTE_MS;

const NAME_RULE = "must be 1 to 128 of A-Z a-z 0-9 _ : -";
const TIME =
  /^(\d{4})-(\d\d?)-(\d\d?)[T ]([01]?\d|2[0-3]):([0-5]?\d):([0-5]?\d|60)(?:\.\d+)? *(?:Z|UTC|([+-])([01]\d|2[0-3]):?([0-5]\d))$/i;

/**
 * The attributes that the event has, with `data` and `variants` as JSON text.
 *
 * Only the API can number a subject's events, so only there may `needsSequence` be false.
 */
export function toRow(event: Event, { needsSequence = true } = {}): Row {
  check(event.tenant === "*" || isName(event.tenant), "tenant", NAME_RULE);
  check(isName(event.id), "id", NAME_RULE);
  check(
    typeof event.type === "string" && event.type.length <= 128 && event.type.split(".").every(isName),
    "type",
    "must be up to 128 of A-Z a-z 0-9 _ : - with dots between the parts, such as order.shipped",
  );
  const webhookUrl = text("webhook_url", event.webhook_url, 2048);
  check(
    !(webhookUrl && event.tenant === "*"),
    "webhook_url",
    "cannot be used in a broadcast, which has no tenant's secret to sign with",
  );
  const subject = text("subject", event.subject, 512);
  const sequence = wholeNumber("sequence", event.sequence, 0, Number.MAX_SAFE_INTEGER);
  check(!(needsSequence && subject && sequence === undefined), "sequence", "is required with a subject");
  const version = wholeNumber("version", event.version, 1, MAX_VERSION);
  check(event.data !== undefined, "data", "is required");
  const data = asJson("data", event.data);
  const room = MAX_DATA_BYTES - size("data", data);
  check(room >= 0, "data", `is over the limit of 256 KiB (${MAX_DATA_BYTES} bytes)`);
  const row = {
    tenant: event.tenant,
    id: event.id,
    type: event.type,
    data,
    version,
    occurred_at: time("occurred_at", event.occurred_at),
    subject,
    sequence,
    webhook_url: webhookUrl,
    channels: channels(event.channels),
    tags: tags(event.tags),
    variants: variants(event.variants, version ?? 1, room),
    deliver_at: deliverAt(event.deliver_at),
    traceparent: traceparent(event.traceparent),
  } satisfies Record<(typeof FIELDS)[number], unknown>;
  // A `channel` or `webhookUrl` that was dropped here would send the event to the wrong endpoints.
  for (const field of Object.keys(event)) {
    check(Object.hasOwn(row, field), field, `is not a field; they are ${FIELDS.join(", ")}`);
  }
  return Object.fromEntries(
    Object.entries(row).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
  );
}

function check(holds: boolean, field: string, reason: string): asserts holds {
  if (!holds) throw new InvalidEvent(field, reason);
}

function isName(given: unknown): boolean {
  return typeof given === "string" && /^[\w:-]{1,128}$/.test(given);
}

function isAbsent(given: unknown): given is undefined | null {
  return given === undefined || given === null;
}

/** Trims what the stack trims, which is not quite what `String.trim` does. */
function trim(given: string): string {
  return given.replace(/^\p{White_Space}+|(?<!\p{White_Space})\p{White_Space}+$/gu, "");
}

function size(field: string, given: string): number {
  check(given.isWellFormed(), field, "has half of a surrogate pair");
  return Buffer.byteLength(given);
}

function text(field: string, given: unknown, limit: number): string | undefined {
  if (isAbsent(given) || given === "") return undefined;
  check(typeof given === "string", field, "must be a string");
  check(size(field, given) <= limit, field, `is over the limit of ${limit} bytes`);
  return given;
}

function wholeNumber(field: string, given: number | undefined, least: number, most: number): number | undefined {
  if (isAbsent(given)) return undefined;
  const isInRange = Number.isInteger(given) && least <= given && given <= most;
  check(isInRange, field, `must be a whole number from ${least} to ${most}`);
  return given;
}

function asJson(field: string, value: unknown): string {
  try {
    return stringify(value);
  } catch (error) {
    check(!(error instanceof RangeError), field, "is nested too deeply, or contains itself");
    throw new InvalidEvent(field, `is not JSON: ${(error as Error).message}`);
  }
}

function time(field: string, given: Date | string | undefined): string | undefined {
  // An invalid date's `toJSON` is null.
  const written = text(field, kindOf(given) === "Date" ? String((given as Date).toJSON()) : given, 128);
  if (written) instant(field, written);
  return written;
}

function instant(field: string, written: string): number {
  const rule = "must be an RFC 3339 time with a zone, such as 2026-01-31T09:30:00Z";
  const found = TIME.exec(trim(written));
  check(found !== null, field, rule);
  const part = (group: number) => Number(found[group] ?? 0);
  const local = new Date(0);
  local.setUTCFullYear(part(1), part(2) - 1, part(3));
  // A day that the month lacks moves the date into another month.
  check(local.getUTCMonth() === part(2) - 1, field, rule);
  const offsetMinutes = (found[7] === "-" ? -1 : 1) * (part(8) * 60 + part(9));
  return local.setUTCHours(part(4), part(5), part(6)) - offsetMinutes * MINUTE_MS;
}

function deliverAt(given: Date | string | undefined): string | undefined {
  const written = time("deliver_at", given);
  const isNear = !written || instant("deliver_at", written) <= Date.now() + MAX_DELAY_MS;
  check(isNear, "deliver_at", "must be at most 30 days ahead");
  return written;
}

function traceparent(given: unknown): string | undefined {
  const written = typeof given === "string" ? given.trim() : "";
  return /^[\da-f]{2}-[!-~]{52,200}$/i.test(written) ? written : undefined;
}

function distinct(field: string, given: readonly string[], limit: number): Set<string> {
  check(Array.isArray(given) && given.every((item) => typeof item === "string"), field, "must be an array of strings");
  const trimmed = new Set(given.map(trim));
  check(trimmed.size <= limit, field, `are over the limit of ${limit}`);
  return trimmed;
}

function channels(given: readonly string[] | undefined): string[] | undefined {
  if (isAbsent(given) || given.length === 0) return undefined;
  for (const name of distinct("channels", given, 10)) {
    const isChannel = /^[\w.:-]{1,128}$/.test(name) && /[^.]/.test(name);
    check(isChannel, "channels", "each must be 1 to 128 of A-Z a-z 0-9 _ . : -");
  }
  return [...given];
}

function tags(given: readonly string[] | undefined): string[] | undefined {
  if (isAbsent(given) || given.length === 0) return undefined;
  for (const tag of distinct("tags", given, 5)) {
    check(tag !== "" && size("tags", tag) <= 512, "tags", "each must be 1 to 512 bytes, and not blank");
  }
  return [...given];
}

function variants(given: Event["variants"], ownVersion: number, room: number): string | undefined {
  if (isAbsent(given)) return undefined;
  check(kindOf(given) === "Object", "variants", "must be an object that maps versions to data");
  const versions = Object.keys(given);
  if (versions.length === 0) return undefined;
  check(versions.length <= 10, "variants", "are over the limit of 10");
  for (const key of versions) {
    const isVersion = /^[1-9]\d*$/.test(key) && Number(key) <= MAX_VERSION;
    check(isVersion, "variants", `each key must be a version from 1 to ${MAX_VERSION}`);
    check(Number(key) !== ownVersion, "variants", `must not repeat the event's own version, ${ownVersion}`);
  }
  // An object lists such keys in ascending order, as the other languages' libraries write them.
  const written = asJson("variants", given);
  check(size("variants", written) <= room, "variants", "are over the limit of 256 KiB, together with the data");
  return written;
}
