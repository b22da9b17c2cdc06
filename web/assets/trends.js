// Adds to a report what only shows over time: counts that should move and do not.

const lastProgress = new Map();

// atLastProgress returns the figure that was passed when a count last changed.
function atLastProgress(name, progress, figure) {
  if (lastProgress.get(name)?.progress !== progress) lastProgress.set(name, { progress, figure });
  return lastProgress.get(name).figure;
}

function addTrends(report, now) {
  report.processors.forEach((p, i) => {
    p.failedInARow = p.failedCommits - atLastProgress(`processor ${i}`, p.commits, p.failedCommits);
  });
  report.emitters.forEach((emitter, i) => {
    for (const w of emitter.writes) {
      const waiting = w.unacknowledged > 0;
      const since = atLastProgress(`emitter ${i} ${w.topic}`, waiting ? w.acknowledged : null, now);
      w.stalledSeconds = waiting ? (now - since) / 1000 : 0;
    }
  });
}
