-- The log may now hold rules, and events that earlier releases do not know. This number makes those releases refuse it.
SELECT;
