// Pages, as Nacos's routes ask for them and write them.
import { z } from "zod";
import type { Page, Paging } from "../features/config/model.ts";
import { type Params, wholeNumber } from "../ports/http/call.ts";
import { parse } from "./params.ts";

const Fields = z.object({ pageNo: wholeNumber, pageSize: wholeNumber });

/** For the naming and account routes. Without a `defaultSize`, both parameters are required. Page 0 counts as page 1. */
export function readPaging({ pageNo, pageSize }: Params, defaultSize?: number): Paging {
  const paging = parse(Fields, { pageNo: pageNo ?? (defaultSize && 1), pageSize: pageSize ?? defaultSize });
  return { ...paging, pageNo: Math.max(1, paging.pageNo) };
}

export function pageOf<Item>(items: readonly Item[], { pageNo, pageSize }: Paging): Item[] {
  return items.slice((pageNo - 1) * pageSize, pageNo * pageSize);
}

export function pageJson<Item>(
  { total, items }: Page<Item>,
  { pageNo, pageSize }: Paging,
  toJson: (item: Item) => object,
) {
  const pagesAvailable = pageSize && Math.ceil(total / pageSize);
  return { totalCount: total, pageNumber: pageNo, pagesAvailable, pageItems: items.map(toJson) };
}
