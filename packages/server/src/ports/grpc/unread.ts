import { ServerInterceptingCall, type ServerInterceptor } from "@grpc/grpc-js";
import type { Payload } from "@muster/protocol";
import type { Session } from "./session.ts";

/** What the handler of a unary call receives in place of its bare message. */
export interface Arrival {
  payload: Payload;
  session: Session | undefined;
}

/**
 * Ties each unary call to its session, and counts its response as unread until the call is over. Only an interceptor
 * hears of that: its `onCancel` runs however a call ends.
 */
export function countUnread(sessionOf: (peer: string) => Session | undefined): ServerInterceptor {
  return ({ responseStream }, call) => {
    if (responseStream) return new ServerInterceptingCall(call);
    let session: Session | undefined;
    let unreadBytes = 0;
    return new ServerInterceptingCall(call, {
      start: (next) =>
        next({
          onReceiveMessage(payload: Payload, pass) {
            session = sessionOf(call.getPeer());
            pass({ payload, session } satisfies Arrival);
          },
          onCancel() {
            if (session) session.unreadBytes -= unreadBytes;
            // A response to a call that is over is dropped, so it must not be counted.
            session = undefined;
          },
        }),
      sendMessage(response: Buffer, next) {
        unreadBytes = response.length;
        if (session) session.unreadBytes += unreadBytes;
        next(response);
      },
    });
  };
}
