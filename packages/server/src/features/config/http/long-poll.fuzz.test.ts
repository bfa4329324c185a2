import fc from "fast-check";
import { expect, test } from "vitest";
import { damaged, fuzz, ODD_NAMES } from "../../../../../../test-cluster/security/fuzz.ts";
import { httpPort } from "../../../fixtures/http-port.ts";
import { createSystemClock } from "../../../lib/system-clock.ts";
import { createListeners } from "../listeners.ts";
import { createLongPolls } from "./long-poll.ts";

/** Every config exists and differs from the caller's, so a poll is answered at once and names all that it asked for. */
const listeners = createListeners({ events: { on() {} }, md5: () => "newer" });
const app = httpPort([{ method: "POST", path: "/", ...createLongPolls(listeners, 10, createSystemClock()).poll }]);

const formOf = (list: string) => Buffer.from(`Listening-Configs=${encodeURIComponent(list)}`);
const poll = (payload: Buffer, headers = {}) =>
  app.inject({
    method: "POST",
    url: "/",
    payload,
    headers: { "content-type": "application/x-www-form-urlencoded", ...headers },
  });
const HOLD = { "Long-Pulling-Timeout": "30000" };
const LIST = `app.yml\x02G\x02${"0".repeat(32)}\x01db\x02DEFAULT_GROUP\x02\x02dev\x01`;

test.for(ODD_NAMES)("%s is a name like any other", async (name) => {
  const { body } = await poll(formOf(`${name}\x02${name}\x02\x02${name}\x01`), HOLD);
  expect(body).toBe(`${name}%02${name}%02${name}%01\n`);
});

const forms = fc.oneof(
  damaged(formOf(LIST), formOf(encodeURIComponent(LIST))),
  damaged(Buffer.from(LIST)).map((list) => formOf(list.toString())),
);
fuzz(
  "a damaged list is answered or refused, and never held",
  fc.tuple(forms, fc.constantFrom(HOLD, {})),
  async ([form, headers]) => {
    const { statusCode, body } = await poll(form, headers);
    expect([200, 400], body).toContain(statusCode);
    expect(listeners.ofAddress("127.0.0.1")).toEqual([]);
  },
);
