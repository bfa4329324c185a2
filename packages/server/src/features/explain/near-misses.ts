import type { ServiceName } from "@muster/core";

/** Shorter names that are one slip apart are seldom related. */
const SLIP_LENGTH_MIN = 4;

const squeezed = (name: string) => name.toLowerCase().replace(/[-_.]/g, "");

/** Whether one character was added, left out, changed, or swapped with the next. */
function isOneSlipApart(a: string, b: string): boolean {
  if (Math.abs(a.length - b.length) > 1 || Math.max(a.length, b.length) < SLIP_LENGTH_MIN) return false;
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const goesOn = (skipA: number, skipB: number) => a.slice(at + skipA) === b.slice(at + skipB);
  const isSwap = a[at] === b[at + 1] && a[at + 1] === b[at] && goesOn(2, 2);
  return goesOn(1, 1) || goesOn(1, 0) || goesOn(0, 1) || isSwap;
}

/** A Dubbo interface is the same under another version or group. */
const dubboInterface = (name: string) => /^providers:[^:]+/.exec(name)?.[0];

/** Gives a function that tells how a service differs from the wanted one, if it may be the one that was meant. */
export function nearMissOf(wanted: ServiceName) {
  const [plain, dubbo] = [squeezed(wanted.name), dubboInterface(wanted.name)];
  return ({ namespace, group, name }: ServiceName): "namespace" | "group" | "spelling" | undefined => {
    if (name === wanted.name)
      return namespace !== wanted.namespace ? "namespace" : group !== wanted.group ? "group" : undefined;
    if (namespace !== wanted.namespace) return undefined;
    const other = squeezed(name);
    const isNear = other === plain || isOneSlipApart(other, plain) || (dubbo && dubbo === dubboInterface(name));
    return isNear ? "spelling" : undefined;
  };
}
