/** `pageNo` starts at 1. */
export interface Paging {
  pageNo: number;
  pageSize: number;
}

export interface Page<Item> {
  total: number;
  items: Item[];
}

/** Page 0 counts as page 1, which Dubbo depends on. */
export const offsetOf = ({ pageNo, pageSize }: Paging): number => (Math.max(1, pageNo) - 1) * pageSize;

export function pageOf<Item>(all: readonly Item[], paging: Paging): Page<Item> {
  const offset = offsetOf(paging);
  return { total: all.length, items: all.slice(offset, offset + paging.pageSize) };
}
