// What the program that types.test.ts writes asks of a type, given its declarations in the release and today.

/** Compiles only if `From` is assignable to `To`. */
export type Fits<From extends To, To> = [From, To];

type Plain<F> = F extends (...args: infer Args) => infer Result ? (...args: Args) => Result : F;
/** The compiler lets a method's parameter narrow unnoticed, but not that of a function in a property. */
export type Strict<T> = T extends (...args: never) => unknown ? T : { [Key in keyof T]: Plain<T[Key]> };

type KeysOf<T> = T extends readonly unknown[] | Uint8Array ? never : T extends object ? keyof T & string : never;
type InnerKeys<T> = T extends (...args: infer Args) => unknown
  ? { [At in keyof Args]-?: `${At & string}.${KeysOf<Args[At]>}` }[number]
  : KeysOf<T>;
/** Dropping an optional property keeps a type assignable, so keys are compared too: also those of options. */
export type Keys<T> =
  | InnerKeys<T>
  | (T extends object ? { [Key in keyof T & string]-?: `${Key}.${InnerKeys<T[Key]>}` }[keyof T & string] : never);
