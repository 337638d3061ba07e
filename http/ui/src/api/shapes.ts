export type * from "../../../sdk/typescript/src/types";
