// Facts that travel only inside a text, because their answers have no field for them. Nodes of release 0.1 send these
// forms and checkpoints hold them, so they are part of the wire format. Each is written and read here alone.

const NO_SUCH_ROUTE = "No such route: ";

/** The message of a 404 that is about the route, and not about what the call named. */
export const noSuchRoute = (method: string, path: string) => `${NO_SUCH_ROUTE}${method} ${path}`;
export const isNoSuchRoute = (message: string) => message.startsWith(NO_SUCH_ROUTE);

const REFUSED_ACTIONS = ["Registration", "Deregistration", "Beat", "Change"] as const;
export type RefusedAction = (typeof REFUSED_ACTIONS)[number];

/** The `detail` of a timeline event of the kind `refused`. */
export const refusedDetail = (action: RefusedAction, reason: string) => `${action} refused: ${reason}`;
export const refusedActionOf = (detail: string): RefusedAction | undefined =>
  REFUSED_ACTIONS.find((action) => detail.startsWith(refusedDetail(action, "").trimEnd()));
