"""Each kind of job, once: gather, decide, deliver and publish. Entrances run these steps inline or durably."""
