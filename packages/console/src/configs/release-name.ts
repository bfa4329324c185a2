import { t } from "../language/t.ts";

/** `release` is `beta` or `tag_<tag>`. */
export const releaseName = (release: string) =>
  release === "beta" ? t("Beta") : t("Tag {tag}", { tag: release.slice("tag_".length) });
