let accessToken: string | undefined;

/** From now on, this process's gRPC clients and v1 calls carry the token. For programs that use one deployment. */
export function useToken(token: string): void {
  accessToken = token;
}

export const sessionHeaders = (): Record<string, string> => (accessToken ? { accessToken } : {});
