version: v2
clean: true
plugins:
  - local: protoc-gen-ts_proto
    out: packages/protocol/src/gen
    strategy: all
    opt:
      - env=node
      - importSuffix=.ts
      - enumsAsLiterals=true
      - unrecognizedEnum=false
      - oneof=unions
      - outputServices=grpc-js
      # The stubs would make the SDK, which speaks HTTP/2 itself, load grpc-js.
      - outputClientImpl=false
      - outputJsonMethods=false
      - outputPartialMethods=false
      - exportCommonSymbols=false
      - annotateFilesWithVersion=false
