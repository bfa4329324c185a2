import bcrypt from "bcrypt";
import { expect, test } from "vitest";
import { createSystemClock } from "../lib/system-clock.ts";
import { createPasswords } from "./passwords.ts";

const hash = bcrypt.hashSync("right", 4);
const BUSY = "Too many logins";

/** One address guesses at as many users as it is let. */
function crowd(check, ip: string): void {
  expect(() => {
    for (let at = 0; at < 1_000; at++) check(ip, `user-${at}`, `guess-${at}`, hash);
  }).toThrow(BUSY);
}

test("one address cannot take every place in the queue", async () => {
  const check = createPasswords(createSystemClock());
  crowd(check, "127.0.0.2");
  expect(await check("127.0.0.3", "ann", "right", hash)).toBe(true);
});

test("a full queue does not let a guesser search for a remembered password at full speed", async () => {
  const check = createPasswords(createSystemClock());
  await check("127.0.0.3", "ann", "right", hash);
  crowd(check, "127.0.0.2");
  for (let at = 0; at < 20; at++) expect(() => check("127.0.0.2", "ann", `wrong-${at}`, hash)).toThrow(BUSY);
  expect(() => check("127.0.0.2", "ann", "right", hash)).toThrow(BUSY);
  expect(await check("127.0.0.3", "ann", "right", hash)).toBe(true);
});

test("two unknown users never share a check, just as two known ones do not", async () => {
  const check = createPasswords(createSystemClock());
  const ghost = check("127.0.0.2", "ghost", "guess", undefined);
  const phantom = check("127.0.0.2", "phantom", "guess", undefined);
  expect(phantom).not.toBe(ghost);
  expect(check("127.0.0.2", "ghost", "guess", undefined)).toBe(ghost);
  expect(await Promise.all([ghost, phantom])).toEqual([false, false]);
});
