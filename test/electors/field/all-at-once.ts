// Import this before the harness. The cases mostly wait for locks to expire, so they need not take turns.
process.env.LAB_SLOTS ||= '20';
