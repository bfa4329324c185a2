import { ApiError } from "@muster/core";
import { configNames } from "@muster/protocol";

/** Room for the longest text that a client may send, which percent-encoding can triple. */
export const FORM_BYTES_MAX = 3 * configNames.CONTENT_BYTES_MAX + 1024 * 1024;
const FIELDS_MAX = 10_000;
const [AMPERSAND, PLUS, SPACE] = Buffer.from("&+ ");

/** A form body, and the bytes that it was read from. */
export class Form extends URLSearchParams {
  readonly bytes: Buffer;

  constructor(bytes: Buffer) {
    super(bytes.toString());
    this.bytes = bytes;
  }
}

/** A form is parsed before its caller is known. Node's parser takes dozens of bytes for each field and each '+'. */
export function readForm(body: Buffer, bytesMax: number): Form {
  if (body.length > bytesMax) throw new ApiError("limit_exceeded", `The form is over the limit of ${bytesMax} bytes.`);
  let fields = 1;
  for (let at = 0; at < body.length; at++) {
    if (body[at] === PLUS) body[at] = SPACE as number;
    else if (body[at] === AMPERSAND && ++fields > FIELDS_MAX)
      throw new ApiError("limit_exceeded", `The form is over the limit of ${FIELDS_MAX} fields.`);
  }
  return new Form(body);
}
