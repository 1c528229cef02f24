rubric: |
  Would a learner come away with the right idea? The level should fit the question, and reasons or an example should
  be given where they are needed. A flashcard should test one thing and not give its answer away on the front. Reject
  what would confuse or mislead a learner, and say what to change.
