import { randomBytes } from "node:crypto";
import { ApiError, type Clock } from "@muster/core";
import type { Store } from "@muster/store";
import type { Logger } from "pino";
import { keepRecent } from "../lib/recent.ts";
import { detached } from "../lib/text.ts";
import type { AuthOptions } from "../options.ts";
import { Access, ANYONE, type Caller, NOBODY } from "./access.ts";
import { createAccounts, FIRST_ADMIN } from "./accounts.ts";
import { createAudit } from "./audit.ts";
import { createConceal } from "./conceal.ts";
import type { Level } from "./endpoint.ts";
import { createPasswords } from "./passwords.ts";

export type Auth = ReturnType<typeof createAuth>;

/** What a call carries. A token wins over a password. */
export interface Credentials {
  token: string | undefined;
  username: string | undefined;
  password: string | undefined;
  ip: string;
}

const TOKENS_REMEMBERED_MAX = 50_000;
const TOKEN_LENGTH_MAX = 2_048;
const USERNAME_LENGTH_MAX = 64;
/** bcrypt reads only the first 72 bytes, but Nacos took longer ones. */
const PASSWORD_LENGTH_MAX = 1_024;
const SET_UP_RETRY_MS = 1_000;

const forbidden = (message: string) => new ApiError("forbidden", message);

/** Finds out who is calling. Create it before the store opens. */
export function createAuth(options: AuthOptions, store: Store, clock: Clock, log: Logger) {
  const accounts = createAccounts(store);
  const checkPassword = createPasswords(clock);
  /** Tokens whose signature has been verified. Their user is still looked up at each call. */
  const verified = keepRecent<{ name: string; epoch: unknown; expiresAtMs: number }>(TOKENS_REMEMBERED_MAX);

  function signingKey(): Buffer {
    const key = accounts.tokenKey();
    if (key === undefined) throw new ApiError("unavailable", "The accounts have not been set up yet. Try again.");
    return Buffer.from(key, "base64url");
  }

  async function verify(token: string): Promise<void> {
    const key = signingKey();
    const { jwtVerify } = await import("jose/jwt/verify");
    const { payload } = await jwtVerify(token, key, { algorithms: ["HS256"], requiredClaims: ["sub", "exp"] }).catch(
      ({ code }) => {
        throw forbidden(code === "ERR_JWT_EXPIRED" ? "token expired!" : "token invalid!");
      },
    );
    verified.set(detached(token), {
      name: String(payload.sub),
      epoch: payload.epoch,
      expiresAtMs: Number(payload.exp) * 1000,
    });
  }

  async function byToken(token: string): Promise<Caller> {
    if (!verified.has(token) && token.length <= TOKEN_LENGTH_MAX) await verify(token);
    const claims = verified.get(token);
    const user = claims && accounts.user(claims.name);
    if (!claims || !user || user.epoch !== claims.epoch) throw forbidden("token invalid!");
    if (Date.now() >= claims.expiresAtMs) throw forbidden("token expired!");
    return accounts.callerOf(claims.name, user);
  }

  async function byPassword({ username, password, ip }: Credentials) {
    // Nacos's words, and the same for an unknown user as for a wrong password.
    const unknown = () => forbidden("user not found! Log in, or check the user name and password.");
    if (!username || !password || username.length > USERNAME_LENGTH_MAX || password.length > PASSWORD_LENGTH_MAX)
      throw unknown();
    const hash = accounts.user(username)?.passwordHash;
    const passed = await checkPassword(ip, detached(username), password, hash);
    const user = accounts.user(username);
    if (!passed || !user || user.passwordHash !== hash) throw unknown();
    return { caller: accounts.callerOf(detached(username), user), epoch: user.epoch };
  }

  async function identify(credentials: Credentials): Promise<Caller> {
    return credentials.token ? byToken(credentials.token) : (await byPassword(credentials)).caller;
  }

  async function setUp(): Promise<void> {
    const password = options.adminPassword ?? randomBytes(15).toString("base64url");
    try {
      if ((await accounts.setUp(password)) && !options.adminPassword) options.showPassword(FIRST_ADMIN, password);
    } catch (error) {
      // The store has logged why. Until it is back, nobody can log in.
      if (!(error instanceof ApiError)) throw error;
      clock.after(SET_UP_RETRY_MS, setUp);
    }
  }

  return {
    enabled: options.enabled,
    accounts,
    audit: createAudit(clock, log),
    /** Gives the error as a caller may see it. With auth off, every caller is an operator. */
    conceal: options.enabled ? createConceal(log) : <Thrown>(error: Thrown) => error,

    /** Call it once the store has tried to open. */
    start: (): Promise<void> | undefined => (options.enabled ? setUp() : undefined),

    /** Identifies the caller, unless the level needs none. What the caller may then do is for `serve` to check. */
    async admit(level: Level, credentials: () => Credentials): Promise<Access> {
      if (level === "nothing") return new Access(NOBODY);
      return new Access(options.enabled ? await identify(credentials()) : ANYONE);
    },

    /** With auth off it accepts anything, so that an SDK which is given a password still works. */
    async login(credentials: Credentials) {
      const { tokenTtlSeconds: tokenTtl } = options;
      if (!options.enabled)
        return { accessToken: "AUTH_DISABLED", tokenTtl, globalAdmin: true, username: credentials.username ?? "" };
      const { caller, epoch } = await byPassword(credentials);
      const { SignJWT } = await import("jose/jwt/sign");
      const claims = { sub: caller.name, epoch, exp: Math.ceil(Date.now() / 1000) + tokenTtl };
      const accessToken = await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(signingKey());
      return { accessToken, tokenTtl, globalAdmin: caller.isAdmin, username: caller.name };
    },
  };
}

/** The token of an `Authorization` header. */
export const bearerToken = (header: string | undefined) => /^Bearer +(\S+)/i.exec(header ?? "")?.[1];
