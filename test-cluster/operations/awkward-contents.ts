/** Contents that a careless step on the way would change. */
export const AWKWARD = {
  crlf: "a=1\r\nb=2\r\n",
  bom: "\ufeffa: 1\n",
  spaces: "  a = 1  \t\n\n\n ",
  chinese: "名称: 订单服务 😀👩‍👩‍👧",
  escapes: "\u001b[2J\u009b a+b%20&c=\\u0041\0\r",
  large: "键=值 \r\n".repeat(200_000),
};
