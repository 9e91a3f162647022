"""Our environments behind the interfaces of Gymnasium, and of Gym before it."""
