import { configNames, names } from "@muster/protocol";
import { type Command, Option } from "commander";
import { exportArchive, importArchive } from "../config/archives.ts";
import { diff, get, HISTORY_LIMIT_MAX, history, list } from "../config/reading.ts";
import { parseMd5, put, remove, rollback } from "../config/writing.ts";
import { remoteCommand, wholeNumber } from "../remote/options.ts";

const entryId = wholeNumber("history id", 0, Number.MAX_SAFE_INTEGER);

const PUT_NOTES = `
To edit without overwriting a colleague's change:
  muster config get app.yaml > app.yaml
  md5=$(md5sum < app.yaml | cut -c1-32)
  $EDITOR app.yaml
  muster config put app.yaml app.yaml --if-md5 "$md5"`;

const DIFF_NOTES = `
With a file, shows what putting it would change. Without one, shows the last change.
Exits 0 if the two are the same, and 2 if they differ.`;

export function define(program: Command): void {
  const config = program.command("config").description("read, publish, compare and move configs");
  const ofOne = (name: string, description: string) =>
    remoteCommand(config, `${name} <dataId>`, description).option(
      "-g, --group <name>",
      "its group",
      names.DEFAULT_GROUP,
    );

  remoteCommand(config, "list [pattern]", "list the configs, or those whose data id matches; * is any text")
    .option("-g, --group <name>", "only this group")
    .action(list);

  ofOne("get", "print a config's content, byte for byte")
    .option("--history <id>", "the version that this history entry holds", entryId)
    .action(get);

  ofOne("put", "publish a file, or standard input, byte for byte")
    .argument("[file]", "the content; - is standard input", "-")
    .addOption(
      new Option("--type <type>", "default: as before, or by the data id's extension").choices(
        configNames.CONFIG_TYPES,
      ),
    )
    .option("--description <text>", "default: as before")
    .option("--tags <list>", "with commas between them; default: as before")
    .option("--app <name>", "the application that it belongs to; default: as before")
    .option("--if-md5 <md5>", "only if the current content has this MD5", parseMd5)
    .addOption(new Option("--if-absent", "only if the config does not exist").conflicts("ifMd5"))
    .addHelpText("after", PUT_NOTES)
    .action(put);

  ofOne("delete", "delete a config; its history stays").action(remove);

  ofOne("history", "list a config's changes, newest first")
    .option("--limit <number>", "how many", wholeNumber("--limit", 1, HISTORY_LIMIT_MAX), 20)
    .action(history);

  ofOne("diff", "compare a config with a file or with an earlier version")
    .argument("[file]", "- is standard input")
    .option("--history <id>", "start from the version that this history entry holds", entryId)
    .addHelpText("after", DIFF_NOTES)
    .action(diff);

  ofOne("rollback", "publish an earlier version again")
    .argument("[id]", "a history entry (default: undo the last change)", entryId)
    .action(rollback);

  remoteCommand(config, "export <file>", "save a namespace's configs as a zip that Nacos can import too")
    .option("-g, --group <name>", "only this group")
    .option("--match <pattern>", "only the data ids that match; * is any text")
    .action(exportArchive);

  remoteCommand(config, "import <file>", "publish the configs of a zip from Muster or Nacos")
    .addOption(
      new Option("--on-conflict <policy>", "if a config exists")
        .choices(["abort", "skip", "overwrite"])
        .default("abort"),
    )
    .action(importArchive);
}
