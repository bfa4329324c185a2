import { DubboError, quote, type Warn } from "./errors.ts";

/** Reports what is skipped in one place of a store: each fault once, however often that place is read. */
export function createFaultReporter(place: string, warn: Warn): (faults: string[]) => void {
  let reported = new Set<string>();
  return (faults) => {
    const current = new Set(faults);
    for (const fault of current)
      if (!reported.has(fault)) warn(new DubboError("bad_record", `Skipped in ${quote(place)}: ${fault}`));
    reported = current;
  };
}
