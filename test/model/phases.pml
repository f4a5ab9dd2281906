/* The phases of src/model/phase.ts. A model that follows a pod derives its phase from the facts, as the controller does. */
mtype = { leading, stopping, offered, asked, fenced, exiting, released, handed_over };
