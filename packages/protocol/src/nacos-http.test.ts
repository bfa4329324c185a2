import { expect, test } from "vitest";
import { readFailure } from "./nacos-http.ts";

test.each([
  ["Muster's", '{"code":"conflict","message":"Taken."}', "application/json", "conflict", "Taken."],
  ["an envelope", '{"code":20005,"message":"resource conflict","data":"Taken."}', "application/json", 20005, "Taken."],
  ["an envelope without a cause", '{"code":30000,"message":"server error","data":null}', "", 30000, "server error"],
  ["Spring's", '{"status":404,"error":"Not Found","message":""}', "application/json", undefined, "Not Found"],
  ["v1's", "caused: no &quot;a&quot;;\n", "text/html", undefined, 'no "a"'],
  ["a proxy's page", "<h1>Bad Gateway</h1>", "text/html", undefined, ""],
  ["JSON that is cut short", '{"code":', "application/json", undefined, '{"code":'],
])("a failure gives its code and its cause: %s", (_, body, type, code, cause) => {
  expect(readFailure(body, type)).toEqual({ code, cause });
});
