import type { Profile } from "../api/types.js";

/** All that differs between profiles once a token has been read. Nothing else compares a profile's name. */
export interface ProfileTraits {
  /** Bound to no key: whoever has it can use it, it takes no proof, and `sub` is its holder rather than a principal. */
  bearer: boolean;
  /** Each token signs how its grant was derived, and pins its holder's Agent Card. */
  signsDerivation: boolean;
  /** A holder may delegate without the scope `task:delegate`. */
  impliesDelegation: boolean;
  hasOpaqueScopes: boolean;
  hasResourceScopes: boolean;
  /** A constraint may have `scope`, `at` and `email_domain`. */
  extendsConstraints: boolean;
}

export const PROFILES: Record<Profile, ProfileTraits> = {
  "intersect-v1": {
    bearer: false,
    signsDerivation: true,
    impliesDelegation: false,
    hasOpaqueScopes: true,
    hasResourceScopes: true,
    extendsConstraints: true,
  },
  "adc-04": {
    bearer: false,
    signsDerivation: false,
    impliesDelegation: true,
    hasOpaqueScopes: true,
    hasResourceScopes: false,
    extendsConstraints: false,
  },
  "adc-01": {
    bearer: true,
    signsDerivation: false,
    impliesDelegation: true,
    hasOpaqueScopes: false,
    hasResourceScopes: false,
    extendsConstraints: false,
  },
};
