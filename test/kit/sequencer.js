// On a fresh clone Jest starts the largest files first, so a small one that takes minutes would run last, and alone.
import Sequencer from "@jest/test-sequencer";

const SMALL_BUT_SLOW = /\/test\/(faults|demo)\/|\/broken-gates\.test\.js$/;

export default class extends Sequencer {
  sort(tests) {
    const bySize = super.sort(tests);
    const isSlow = ({ path }) => SMALL_BUT_SLOW.test(path);
    return [...bySize.filter(isSlow), ...bySize.filter((test) => !isSlow(test))];
  }
}
